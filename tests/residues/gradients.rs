//! Both gradients, against central differences.

use anyhow::Result;
use kinscan::cuda::Device;

use crate::support::*;

on_both_devices!(
    building_agrees_with_differences,
    long_chains_agree_with_differences,
    measuring_agrees_with_differences,
    f32_gradients_stay_close_to_f64,
);

const STEP: f64 = 1e-6;

/// Compares `gradient` with the slopes of `function`. Each of a row's `columns` is moved by itself, in
/// every row at once, so that a fault in a small term cannot hide behind a large one.
fn assert_slopes(
    at: &[f64],
    columns: usize,
    gradient: &[f64],
    function: impl Fn(Vec<f64>) -> Result<f64>,
) -> Result<()> {
    for column in 0..columns {
        let mut direction = numbers(column as u64, at.len(), -1.0..1.0);
        let others =
            direction.iter_mut().enumerate().filter(|(index, _)| index % columns != column);
        others.for_each(|(_, rate)| *rate = 0.0);
        let moved = |step: f64| {
            function(at.iter().zip(&direction).map(|(x, rate)| x + step * rate).collect())
        };
        let (slope, claimed) =
            ((moved(STEP)? - moved(-STEP)?) / (2.0 * STEP), dot(gradient, &direction));
        let size = gradient
            .iter()
            .zip(&direction)
            .map(|(own, rate)| (own * rate).powi(2))
            .sum::<f64>()
            .sqrt();
        assert!(
            (slope - claimed).abs() <= 1e-5 * size + 1e-6,
            "column {column}: {claimed}, not {slope}"
        );
    }
    Ok(())
}

fn assert_building(
    device: &Device,
    batch: &Batch,
    groups: bool,
    columns: [usize; 4],
) -> Result<()> {
    let pull = batch.pull(groups);
    let gradient = batch.gradient::<f64>(device, &pull)?;
    for input in (0..4).filter(|&input| !batch.inputs[input].is_empty()) {
        println!("{:?}, groups {groups}, input {input}", batch.form);
        assert_slopes(&batch.inputs[input], columns[input], &gradient[input], |values| {
            let mut moved = batch.clone();
            moved.inputs[input] = values;
            let built = moved.build::<f64>(device, groups)?;
            Ok(dot(&built.positions, &pull.positions) + dot(&built.groups, &pull.groups))
        })?;
    }
    Ok(())
}

fn building_agrees_with_differences(device: &Device) -> Result<()> {
    for (number, form) in FORMS.into_iter().enumerate() {
        let plain = Batch::random(form, &[1, 2, 75, 33], 1);
        let full = plain.clone().with_geometry().with_holes();
        let columns = [form.torsion_numbers(), 16, 3, 3];
        assert_building(device, &plain, false, columns)?;
        assert_building(device, &full, true, columns)?;
        // Frames that are not rigid have a gradient too.
        let mut framed = if number % 2 == 0 { plain } else { full }.with_frames();
        framed.inputs[1].iter_mut().step_by(3).for_each(|number| *number *= 1.25);
        assert_building(device, &framed, number % 2 == 1, columns)?;
    }
    Ok(())
}

fn long_chains_agree_with_differences(device: &Device) -> Result<()> {
    for form in [PLAIN, FORMS[2]] {
        let batch = Batch::random(form, &[5, 8300, 1100], 2).with_geometry();
        assert_building(device, &batch, false, [2, 0, 1, 1])?;

        // Where threads and warps meet, each number is checked by itself.
        let pull = batch.pull(false);
        let gradient = &batch.gradient::<f64>(device, &pull)?[0];
        let row = form.torsion_numbers();
        for at in (5 + 4095) * row..(5 + 4097) * row {
            assert_slopes(&batch.inputs[0][at..=at], 1, &gradient[at..=at], |value| {
                let mut moved = batch.clone();
                moved.inputs[0][at] = batch.inputs[0][at] + 1e3 * (value[0] - batch.inputs[0][at]);
                Ok(dot(&moved.build::<f64>(device, false)?.positions, &pull.positions) / 1e3)
            })?;
        }
    }
    Ok(())
}

fn measuring_agrees_with_differences(device: &Device) -> Result<()> {
    for form in FORMS {
        let batch = Batch::random(form, &[1, 2, 300, 33], 3);
        let positions = batch.build::<f64>(device, false)?.positions;
        let mask: Vec<u8> =
            numbers(1, positions.len() / 3, 0.0..30.0).iter().map(|&draw| draw as u8).collect();
        let pull = numbers(2, batch.count() * form.torsion_numbers(), -1.0..1.0);
        let gradient = batch.measure_gradient::<f64>(device, &positions, &mask, &pull)?;
        assert_slopes(&positions, 3 * form.places(), &gradient, |moved| {
            Ok(dot(&batch.measure::<f64>(device, &moved, &mask)?.0, &pull))
        })?;
    }
    Ok(())
}

fn f32_gradients_stay_close_to_f64(device: &Device) -> Result<()> {
    let assert_close = |single: &[f64], double: &[f64]| {
        let error: Vec<f64> = single.iter().zip(double).map(|(a, b)| a - b).collect();
        let ratio = (dot(&error, &error) / dot(double, double).max(1.0)).sqrt();
        println!("{ratio:.1e}");
        assert!(ratio < 2e-5);
    };
    for form in [PLAIN, OPPOSITE] {
        let chained = Batch::random(form, &[300, 9], 4);
        for (batch, groups) in
            [(chained.clone(), false), (chained.clone().with_geometry().with_frames(), true)]
        {
            let pull = batch.pull(groups);
            let single = batch.gradient::<f32>(device, &pull)?;
            single
                .iter()
                .zip(batch.gradient::<f64>(device, &pull)?)
                .for_each(|(a, b)| assert_close(a, &b));
        }
        let positions = chained.build::<f32>(device, false)?.positions;
        let pull = numbers(2, chained.count() * form.torsion_numbers(), -1.0..1.0);
        assert_close(
            &chained.measure_gradient::<f32>(device, &positions, &[], &pull)?,
            &chained.measure_gradient::<f64>(device, &positions, &[], &pull)?,
        );
    }
    Ok(())
}
