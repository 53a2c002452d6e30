# Source this in bash. It installs what is missing of the tools that build Windows programs on Linux and run them
# under Wine, and sets the environment for them. VRAMARK_WINDOWS_TOOLS moves their folder.

WINDOWS_TARGET=x86_64-pc-windows-gnu
WINDOWS_TOOLS=${VRAMARK_WINDOWS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/vramark-windows}
export WINEPREFIX=${WINEPREFIX:-$WINDOWS_TOOLS/wine} WINEDEBUG=${WINEDEBUG:--all} WINEDLLOVERRIDES='mscoree,mshtml='
# Debian's Wine fails to start when its heap happens to lie on an address that Windows fixes, so addresses are not
# randomised for it, where the system allows that.
if setarch -R true 2>/dev/null; then WINE_COMMAND="setarch -R wine"; else WINE_COMMAND=wine; fi
export LC_ALL=C.UTF-8 CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=$WINE_COMMAND

from_conda_forge() {
    command -v micromamba >/dev/null || { echo "This needs micromamba on PATH." >&2; return 1; }
    micromamba create --quiet --yes --channel conda-forge --prefix "$@"
}

install_packages() {
    local packages=(wine wine64 gcc-mingw-w64-x86-64-win32)
    [ "$(id -u)" = 0 ] || { echo "Install these packages first: ${packages[*]}" >&2; return 1; }
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

# For a toolchain to which rustup cannot add the target.
build_standard_library() {
    local source=$WINDOWS_TOOLS/source built=$WINDOWS_TOOLS/source/target part
    local library=$source/lib/rustlib/src/rust/library destination=$1/lib/rustlib/$WINDOWS_TARGET/lib
    from_conda_forge "$source" --no-deps "rust-src=$(rustc --version | cut -d' ' -f2)"
    mkdir -p "$destination"
    export RUSTC_BOOTSTRAP=1
    for part in rsbegin rsend; do
        rustc --target $WINDOWS_TARGET --emit obj -o "$destination/$part.o" "$library/rtstartup/$part.rs"
    done
    RUSTFLAGS=-Zforce-unstable-if-unmarked cargo build --quiet --release --target $WINDOWS_TARGET --target-dir "$built" \
        --manifest-path "$library/sysroot/Cargo.toml" --features backtrace,panic-unwind
    cp "$built/$WINDOWS_TARGET"/release/deps/*.{rlib,rmeta} "$destination"
    touch "$1/ready"
}

# Wine 8 lacks the library that every Rust program takes its random numbers from.
make_wine_prefix() {
    wineboot --init >/dev/null 2>&1
    local library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [ -e "$library" ] || x86_64-w64-mingw32-gcc -shared -o "$library" -x c - -lbcrypt <<'C'
#include <windows.h>
#include <bcrypt.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
    return BCryptGenRandom(NULL, data, size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}
C
    wine winecfg -v win10
    touch "$WINEPREFIX/ready"
}

has_standard_library() { [ -d "$(rustc --print target-libdir --target $WINDOWS_TARGET)" ]; }
WINDOWS_SYSROOT=$WINDOWS_TOOLS/sysroot-$(rustc --version | cut -d' ' -f2)

(
    set -euo pipefail
    mkdir -p "$WINDOWS_TOOLS"
    if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-gcc >/dev/null; then install_packages; fi
    if [ ! -e "$WINDOWS_TOOLS/python/python.exe" ]; then
        CONDA_OVERRIDE_WIN=10 from_conda_forge "$WINDOWS_TOOLS/python" --platform win-64 python=3.12
    fi
    # Wine 8 crashes in the WMI queries of `platform`, which does without them if this is missing.
    rm -f "$WINDOWS_TOOLS/python/DLLs/_wmi.pyd"
    if [ ! -e "$WINEPREFIX/ready" ]; then make_wine_prefix; fi
    if ! has_standard_library && [ ! -e "$WINDOWS_SYSROOT/ready" ]; then
        timeout 120 rustup target add $WINDOWS_TARGET || build_standard_library "$WINDOWS_SYSROOT"
    fi
)
has_standard_library || export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS=--sysroot=$WINDOWS_SYSROOT
