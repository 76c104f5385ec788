#!/usr/bin/env bash
# Times kinscan's scan in PyTorch beside torch.cumsum, accelerated-scan and fla's HGRN, in one run.
# It needs Python 3 with PyTorch and a release build of kinscan, and installs the peers into target/peers.
#
# Usage: benches/peers/ragged.sh
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$PWD/target/peers/ragged

if [[ ! -e $work/fla ]]; then
    python3 -m pip install --quiet --no-deps --target "$work" \
        accelerated-scan==0.3.1 fla-core==0.6.2 einops packaging
fi
PYTHONPATH=$work${PYTHONPATH:+:$PYTHONPATH} python3 benches/peers/ragged.py
