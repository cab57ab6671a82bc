//! The machine's platform, which is not always the running program's.

use super::{Os, Platform};
use crate::base::Result;

pub fn detect_host() -> Result<Platform> {
    from_names(std::env::consts::OS, &machine())
}

fn from_names(system: &str, machine: &str) -> Result<Platform> {
    let os = match system {
        "linux" => Some(Os::Linux),
        "macos" => Some(Os::Darwin),
        "windows" => Some(Os::Windows),
        _ => None,
    };
    let platform = os
        .zip(machine.parse().ok())
        .map(|(os, arch)| Platform::new(os, arch));
    platform
        .filter(|platform| Platform::ALL.contains(platform))
        .ok_or_else(|| {
            Platform::unsupported(&format!("{}_{machine}", os.map_or(system, |os| os.name())))
                .help("iacup will not put another CPU's build on this machine; use a supported one")
        })
}

/// `uname` decides, so that `setarch` and deliberately emulated containers are honoured.
#[cfg(all(unix, not(target_os = "macos")))]
fn machine() -> String {
    rustix::system::uname()
        .machine()
        .to_string_lossy()
        .into_owned()
}

/// Under Rosetta `uname` says x86_64, but this setting names the real CPU.
#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "std has no sysctl")]
fn machine() -> String {
    let mut value: libc::c_int = 0;
    let mut size = size_of_val(&value);
    // SAFETY: the name is terminated, and `size` is the size of the buffer.
    let status = unsafe {
        libc::sysctlbyname(
            c"hw.optional.arm64".as_ptr(),
            (&raw mut value).cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    if status == 0 && value == 1 {
        "arm64"
    } else {
        std::env::consts::ARCH
    }
    .to_owned()
}

/// Only `IsWow64Process2` reveals an ARM machine to an emulated program, and early Windows 10 lacks it.
#[cfg(windows)]
#[allow(unsafe_code, reason = "std cannot ask for the native machine")]
fn machine() -> String {
    use windows_sys::Win32::Foundation::HANDLE;
    use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
    use windows_sys::Win32::System::SystemInformation::{GetNativeSystemInfo, SYSTEM_INFO};
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    type Untyped = unsafe extern "system" fn() -> isize;
    type IsWow64Process2 = unsafe extern "system" fn(HANDLE, *mut u16, *mut u16) -> i32;
    let (mut process, mut native) = (0, 0);
    // SAFETY: the names are terminated, the function has the documented signature, and each pointer is to a live local.
    unsafe {
        let kernel = GetModuleHandleA(c"kernel32.dll".as_ptr().cast());
        let answered =
            GetProcAddress(kernel, c"IsWow64Process2".as_ptr().cast()).is_some_and(|address| {
                std::mem::transmute::<Untyped, IsWow64Process2>(address)(
                    GetCurrentProcess(),
                    &mut process,
                    &mut native,
                ) != 0
            });
        if !answered {
            let mut info: SYSTEM_INFO = std::mem::zeroed();
            GetNativeSystemInfo(&mut info);
            native = info.Anonymous.Anonymous.wProcessorArchitecture;
        }
    }
    // The first of each pair is a PE machine number, the second a processor architecture.
    match native {
        0x8664 | 9 => "amd64".to_owned(),
        0xaa64 | 12 => "arm64".to_owned(),
        0x014c | 0 => "386".to_owned(),
        other => format!("machine-{other:#x}"),
    }
}

#[cfg(test)]
mod tests {
    use super::from_names;

    #[test]
    fn system_names_become_platforms() {
        for (system, machine, expected) in [
            ("linux", "x86_64", "linux_amd64"),
            ("linux", "aarch64", "linux_arm64"),
            ("linux", "i686", "linux_386"),
            ("macos", "arm64", "darwin_arm64"),
            ("windows", "386", "windows_386"),
        ] {
            assert_eq!(from_names(system, machine).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn any_other_machine_is_refused_by_name() {
        for (system, machine) in [
            ("linux", "ppc64le"),
            ("linux", "armv8l"),
            ("linux", "s390x"),
            ("freebsd", "amd64"),
            ("macos", "i386"),
        ] {
            let error = from_names(system, machine).unwrap_err().to_string();
            assert!(
                error.contains(machine) && error.contains("supported: darwin_amd64"),
                "{error}"
            );
        }
    }
}
