//! `--free` and `--fix`, the rules of a move mask in the order that they were given.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::cli::options::residues;
use crate::protein::{Freedom, MoveMask, ResidueRange, TorsionId};

const FREE: &str = "Let more move: a kind (torsions, backbone, side-chains, phi, rotatable, amides, \
                    hydrogens, rings, placement, angles, lengths, everything), one in some residues \
                    (A:10-20:backbone), or a torsion (A:30:psi). Several are joined by commas";
const FIX: &str = "Hold what --free names, or some residues as a whole (A:10-20). A later rule \
                   overrides an earlier one, so `--fix everything` starts afresh";

#[derive(Clone, Copy)]
enum Rule {
    Kind(Freedom, Option<ResidueRange>),
    Torsion(TorsionId),
}

/// Each rule, and whether it frees.
pub struct MaskRules(Vec<(Rule, bool)>);

fn rule(text: &str) -> Result<Rule, String> {
    let Some((place, what)) = text.rsplit_once(':') else {
        return text.parse().map(|kind| Rule::Kind(kind, None)).map_err(|it| it.to_string());
    };
    match (text.parse(), what.parse::<Freedom>()) {
        (Ok(torsion), _) => Ok(Rule::Torsion(torsion)),
        (_, Ok(kind)) => Ok(Rule::Kind(kind, Some(residues(place)?))),
        (_, Err(error)) => Err(error.to_string()),
    }
}

/// Freeing residues as a whole would free their bond lengths too, which nobody means.
fn rule_or_residues(text: &str) -> Result<Rule, String> {
    let whole = || residues(text).ok().filter(|_| text.contains(':'));
    rule(text)
        .or_else(|cause| whole().map(|it| Rule::Kind(Freedom::Everything, Some(it))).ok_or(cause))
}

impl MaskRules {
    pub fn after(&self, mask: MoveMask) -> MoveMask {
        self.0.iter().fold(mask, |mask, rule| match *rule {
            (Rule::Kind(kind, None), true) => mask.free(kind),
            (Rule::Kind(kind, None), false) => mask.fix(kind),
            (Rule::Kind(kind, Some(range)), true) => mask.free_in(kind, range),
            (Rule::Kind(kind, Some(range)), false) => mask.fix_in(kind, range),
            (Rule::Torsion(id), true) => mask.free_torsion(id),
            (Rule::Torsion(id), false) => mask.fix_torsion(id),
        })
    }
}

// The derived parser would lose the order between the two options.
impl FromArgMatches for MaskRules {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut rules = Vec::new();
        for name in ["free", "fix"] {
            let given = matches.get_many::<Rule>(name).into_iter().flatten();
            let places = matches.indices_of(name).into_iter().flatten();
            rules.extend(places.zip(given.map(|&rule| (rule, name == "free"))));
        }
        rules.sort_by_key(|rule| rule.0);
        Ok(Self(rules.into_iter().map(|rule| rule.1).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|rules| *self = rules)
    }
}

impl Args for MaskRules {
    fn augment_args(command: Command) -> Command {
        let option = |name: &'static str| {
            Arg::new(name)
                .long(name)
                .value_name("WHAT")
                .value_delimiter(',')
                .action(ArgAction::Append)
        };
        command
            .arg(option("free").help(FREE).value_parser(rule))
            .arg(option("fix").help(FIX).value_parser(rule_or_residues))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
