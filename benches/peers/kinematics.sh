#!/usr/bin/env bash
# Times kinscan's passes beside tmol's operators, in one run on this machine. See prepare.sh for what tmol needs.
#
# Usage: benches/peers/kinematics.sh [--only SECTION,...] [--atoms N] [PATH]...
# Relative paths start at the repository's root. With none, the chains are spliced from data into target/chains.
set -euo pipefail
cd "$(dirname "$0")/../.."
benches/peers/prepare.sh target/peers/tmol
cargo bench --bench kinematics_peers -- --peers target/peers/tmol "$@"
