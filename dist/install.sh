#!/bin/sh
# Downloads iacup for this machine, verifies it and runs `iacup setup`, passing on any arguments.
#
#   IACUP_VERSION       the release to install, if not the newest
#   IACUP_RELEASE_URL   where releases are, if not where this script was published
#   IACUP_RELEASE_KEY   the minisign public key that signs them
#
# All of it is one block, which a shell reads to its end before running any: a copy that is cut off does nothing.
{
set -eu

say() {
    printf '%s\n' "$*" >&2
}

fail() {
    say "error: $1"
    say "help: $2"
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

# A release fills in the two defaults. In the source they are placeholders, which count as unset.
filled_in() {
    case $1 in @*@) ;; *) printf '%s' "$1" ;; esac
}

detect_platform() {
    system=$(uname -s)
    machine=$(uname -m)
    # Under Rosetta uname says x86_64, but this setting still tells the truth.
    if [ "$system" = Darwin ] && [ "$(PATH=$PATH:/usr/sbin sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then
        machine=arm64
    fi
    case $system/$machine in
        Linux/x86_64 | Linux/amd64) platform=linux_amd64 ;;
        Linux/aarch64 | Linux/arm64) platform=linux_arm64 ;;
        Linux/i[3-7]86) platform=linux_386 ;;
        Darwin/x86_64) platform=darwin_amd64 ;;
        Darwin/arm64) platform=darwin_arm64 ;;
        MINGW* | MSYS* | CYGWIN*) fail "this script is for Linux and macOS" "on Windows, run install.ps1 in PowerShell" ;;
        *) fail "unsupported platform: $system on $machine" \
            "iacup runs on Linux (amd64, arm64, 386), macOS (amd64, arm64) and Windows, and installs no other CPU's build" ;;
    esac
}

fetch() {
    if has curl; then
        case $1 in https://*) protocols='=https' ;; *) protocols='=http,https' ;; esac
        curl --fail --silent --show-error --location --retry 3 --proto "$protocols" --output "$2" --url "$1"
    elif has wget; then
        wget -q -O "$2" -- "$1"
    else
        fail "there is neither curl nor wget to download with" "install one of them"
    fi || fail "cannot download $1" "check the network and any proxy, and that this release exists"
}

sha256_of() {
    if has sha256sum; then
        sha256sum <"$1"
    elif has shasum; then
        shasum -a 256 <"$1"
    else
        fail "there is neither sha256sum nor shasum to verify the download with" "install one of them"
    fi
}

check_signature() {
    if [ -n "$key" ] && has minisign; then
        fetch "$folder/SHA256SUMS.minisig" "$work/SHA256SUMS.minisig"
        signed_as=$(minisign -V -Q -P "$key" -m "$work/SHA256SUMS") ||
            fail "the signature of $folder/SHA256SUMS is not good" "$distrust"
        [ "$signed_as" = "iacup $version" ] || fail "$folder/SHA256SUMS is not signed as iacup $version" "$distrust"
    elif [ -n "${IACUP_RELEASE_KEY-}" ]; then
        fail "IACUP_RELEASE_KEY is set, but there is no minisign to check the signature with" "install minisign"
    else
        say "checking the SHA-256 only: the signature needs minisign and the release key"
    fi
}

# Sets archive, expected and version from the list's line for this platform.
read_checksums() {
    while read -r expected archive; do
        version=${archive#iacup-}
        version=${version%"-$platform.tar.gz"}
        case $version in '' | *[!0-9A-Za-z.+-]*) continue ;; esac
        if [ "$archive" = "iacup-$version-$platform.tar.gz" ] && [ "$version" = "${wanted:-$version}" ]; then
            return
        fi
    done <"$work/SHA256SUMS"
    fail "$folder/SHA256SUMS lists no iacup${wanted:+ $wanted} for $platform" "check the URL and the version"
}

main() {
    detect_platform
    releases=${IACUP_RELEASE_URL:-$(filled_in '@RELEASE_URL@')}
    releases=${releases%/}
    key=${IACUP_RELEASE_KEY:-$(filled_in '@RELEASE_KEY@')}
    wanted=${IACUP_VERSION-}
    wanted=${wanted#v}
    distrust="nothing was installed; tell whoever runs that source"
    [ -n "$releases" ] || fail "this copy of the script does not know where releases are" "set IACUP_RELEASE_URL"
    if [ -n "$wanted" ]; then folder=$releases/download/v$wanted; else folder=$releases/latest/download; fi

    work=$(mktemp -d "${TMPDIR:-/tmp}/iacup-install.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    fetch "$folder/SHA256SUMS" "$work/SHA256SUMS"
    read_checksums
    check_signature

    say "downloading iacup $version for $platform"
    fetch "$releases/download/v$version/$archive" "$work/archive"
    found=$(sha256_of "$work/archive")
    [ "${found%% *}" = "$expected" ] || fail "the SHA-256 of $archive is ${found%% *}, not $expected" "$distrust"
    (cd "$work" && tar -xzf archive iacup) || fail "cannot unpack $archive" "check that tar and gzip are installed"
    [ -x "$work/iacup" ] || fail "programs cannot run from $work" "set TMPDIR to a folder that is not mounted noexec"
    "$work/iacup" setup "$@" </dev/null
}

main "$@"
}
