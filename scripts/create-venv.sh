#!/bin/sh
# Create .venv with the Python version in .python-version, unless it already has that version and pip.
# $PYTHON names the interpreter. Without it, one is searched on the PATH, and then obtained through uv.
set -eu
cd "$(dirname "$0")/.."
version=$(cat .python-version)

has_required_version() {
    [ "$("$1" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)" = "$version" ]
}

if [ -n "${PYTHON:-}" ] && ! has_required_version "$PYTHON"; then
    echo "PYTHON=$PYTHON is not Python $version; name an interpreter of that version, or unset PYTHON." >&2
    exit 1
fi
if has_required_version .venv/bin/python && [ -x .venv/bin/pip ]; then
    exit 0
fi

for interpreter in "${PYTHON:-}" "python$version" python3 python; do
    if has_required_version "$interpreter" && "$interpreter" -m venv --clear .venv; then
        exit 0
    fi
done

echo "No usable Python $version is on the PATH; getting one through uv." >&2
if ! command -v uv >/dev/null; then
    uv_directory=$(mktemp -d)
    trap 'rm -rf "$uv_directory"' EXIT
    # Inside the checkout, pyenv's python3 would fail on the version that .python-version names.
    (cd "$uv_directory" && python3 -m venv . && bin/pip install --quiet --disable-pip-version-check uv)
    PATH=$PATH:$uv_directory/bin
fi
rm -rf .venv
uv venv --no-project --seed --python "$version" .venv
