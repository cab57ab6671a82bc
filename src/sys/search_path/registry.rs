//! The user's PATH in the Windows registry. It is edited as UTF-16, so that the other entries keep every unit.

use std::ffi::OsString;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use iacup_shims::base::{Environment, Error, Result};
use windows_registry::{CURRENT_USER, Key, LOCAL_MACHINE, Type};
use windows_sys::Win32::System::Environment::ExpandEnvironmentStringsW;
use windows_sys::Win32::UI::WindowsAndMessaging::{
    HWND_BROADCAST, SMTO_ABORTIFHUNG, SendMessageTimeoutW, WM_SETTINGCHANGE,
};

use super::Edit;

const PLACE: &str = r"HKEY_CURRENT_USER\Environment\Path";
const SEPARATOR: u16 = b';' as u16;
/// ERROR_FILE_NOT_FOUND, as an HRESULT.
const NO_SUCH_VALUE: u32 = 0x8007_0002;

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot change {PLACE}: {cause}"))
}

/// The value's type and entries. A missing one is an empty expandable string.
fn read(key: &Key) -> Result<(Type, Vec<Vec<u16>>)> {
    let value = match key.get_value("Path") {
        Err(cause) if cause.code().0 as u32 == NO_SUCH_VALUE => {
            return Ok((Type::ExpandString, Vec::new()));
        }
        value => value.map_err(failed)?,
    };
    if !matches!(value.ty(), Type::String | Type::ExpandString) {
        return Err(failed("it is not a string"));
    }
    let text = value
        .as_wide()
        .split(|&unit| unit == 0)
        .next()
        .unwrap_or_default();
    let entries = text
        .split(|&unit| unit == SEPARATOR)
        .filter(|_| !text.is_empty());
    Ok((value.ty(), entries.map(<[u16]>::to_vec).collect()))
}

#[allow(unsafe_code, reason = "std cannot expand %VARIABLES%")]
fn expanded(entry: &[u16]) -> PathBuf {
    let (source, mut buffer) = ([entry, &[0]].concat(), vec![0; 32 << 10]);
    // SAFETY: `source` is terminated, and the size given is the buffer's.
    let length = unsafe {
        ExpandEnvironmentStringsW(source.as_ptr(), buffer.as_mut_ptr(), buffer.len() as u32)
    };
    let text = (length as usize)
        .checked_sub(1)
        .and_then(|length| buffer.get(..length));
    OsString::from_wide(text.unwrap_or(entry)).into()
}

/// Whole entries are compared, as Windows does: whatever their case, quotes or last backslash.
fn names(entry: &[u16], bin: &Path) -> bool {
    let folded = |path: &Path| {
        path.to_string_lossy()
            .replace('/', "\\")
            .trim_matches('"')
            .trim_end_matches('\\')
            .to_lowercase()
    };
    folded(&expanded(entry)) == folded(bin)
}

/// Explorer reads the variables again, so that the next terminal has them.
#[allow(unsafe_code, reason = "std cannot send a window message")]
fn announce() {
    let (topic, no_result) = (windows_sys::w!("Environment"), std::ptr::null_mut());
    // SAFETY: the topic is a terminated constant, and the result may be null.
    unsafe {
        SendMessageTimeoutW(
            HWND_BROADCAST,
            WM_SETTINGCHANGE,
            0,
            topic as _,
            SMTO_ABORTIFHUNG,
            2000,
            no_result,
        )
    };
}

fn edit(change: impl FnOnce(Type, &mut Vec<Vec<u16>>) -> Result<()>) -> Vec<Edit> {
    let apply = || {
        let key = CURRENT_USER.create("Environment").map_err(failed)?;
        let (kind, old) = read(&key)?;
        let mut new = old.clone();
        change(kind, &mut new)?;
        if new == old {
            return Ok(false);
        }
        let bytes: Vec<u8> = new
            .join(&SEPARATOR)
            .into_iter()
            .chain([0])
            .flat_map(u16::to_le_bytes)
            .collect();
        if new.is_empty() {
            key.remove_value("Path")
        } else {
            key.set_bytes("Path", kind, &bytes)
        }
        .map_err(failed)?;
        announce();
        Ok(true)
    };
    vec![Edit {
        place: PLACE.to_owned(),
        outcome: apply(),
    }]
}

pub fn add(_: &Environment, bin: &Path) -> Vec<Edit> {
    edit(|kind, entries| {
        let entry: Vec<u16> = bin.as_os_str().encode_wide().collect();
        if kind == Type::ExpandString && expanded(&entry) != bin {
            return Err(failed(format!(
                "Windows would take part of {} for a %VARIABLE%",
                bin.display()
            )));
        }
        if !entries.iter().any(|entry| names(entry, bin)) {
            entries.insert(0, entry);
        }
        Ok(())
    })
}

pub fn remove(_: &Environment, bin: &Path) -> Vec<Edit> {
    edit(|_, entries| {
        entries.retain(|entry| !names(entry, bin));
        Ok(())
    })
}

pub fn command_for_this_shell(_: &Environment, bin: &Path) -> String {
    // PowerShell takes typographic quotes for plain ones.
    let doubled = |c: char| {
        std::iter::repeat_n(
            c,
            if "'\u{2018}\u{2019}\u{201a}\u{201b}".contains(c) {
                2
            } else {
                1
            },
        )
    };
    format!(
        "$env:Path = '{};' + $env:Path",
        bin.to_string_lossy()
            .chars()
            .flat_map(doubled)
            .collect::<String>()
    )
}

pub fn machine_wide_folders() -> Vec<PathBuf> {
    let key = LOCAL_MACHINE
        .open(r"SYSTEM\CurrentControlSet\Control\Session Manager\Environment")
        .ok();
    let entries = key
        .and_then(|key| read(&key).ok())
        .map(|(_, entries)| entries)
        .unwrap_or_default();
    entries
        .iter()
        .map(|entry| expanded(entry))
        .filter(|folder| folder.is_absolute())
        .collect()
}
