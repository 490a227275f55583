#!/bin/bash
# A real browser for the HTML report, and GitHub's renderer for the Markdown one.
set -euo pipefail
# shellcheck source=scripts/lib/install.sh
source "$(dirname "$0")/../lib/install.sh"

apt_install chromium fonts-dejavu-core cmark-gfm
