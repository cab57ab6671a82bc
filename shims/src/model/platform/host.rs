//! The machine's platform, which is not always the running program's.

use super::{Os, Platform};
use crate::base::{Error, Result};

pub fn detect_host() -> Result<Platform> {
    from_names(std::env::consts::OS, &machine())
}

/// Finds the platform from Rust's name for the system, and the system's name for the CPU.
fn from_names(system: &str, machine: &str) -> Result<Platform> {
    let os = match system {
        "linux" => Os::Linux,
        "macos" => Os::Darwin,
        "windows" => Os::Windows,
        _ => return Err(unsupported_host(system, machine)),
    };
    let Ok(arch) = machine.parse() else {
        return Err(unsupported_host(os.name(), machine));
    };

    let platform = Platform::new(os, arch);
    if !Platform::ALL.contains(&platform) {
        return Err(unsupported_host(os.name(), machine));
    }
    Ok(platform)
}

fn unsupported_host(system: &str, machine: &str) -> Error {
    Platform::unsupported(&format!("{system}_{machine}"))
        .help("iacup will not put another CPU's build on this machine; use a supported one")
}

/// Names the CPU as `uname` does, so that `setarch` and deliberately emulated containers are
/// honoured.
#[cfg(all(unix, not(target_os = "macos")))]
fn machine() -> String {
    let uname = rustix::system::uname();
    uname.machine().to_string_lossy().into_owned()
}

/// Names the real CPU. Under Rosetta `uname` says x86_64, but `hw.optional.arm64` is still set.
#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "std has no sysctl")]
fn machine() -> String {
    let mut has_arm64: libc::c_int = 0;
    let mut size = size_of_val(&has_arm64);
    // SAFETY: the name is terminated, and `size` is the size of the buffer.
    let status = unsafe {
        libc::sysctlbyname(
            c"hw.optional.arm64".as_ptr(),
            (&raw mut has_arm64).cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };

    if status == 0 && has_arm64 == 1 {
        "arm64".to_owned()
    } else {
        std::env::consts::ARCH.to_owned()
    }
}

/// Names the real CPU. Only `IsWow64Process2` reveals an ARM machine to an emulated program, but
/// early Windows 10 lacks it.
#[cfg(windows)]
fn machine() -> String {
    let number = native_pe_machine().unwrap_or_else(processor_architecture);
    // The first of each pair is a PE machine number, the second a processor architecture.
    match number {
        0x8664 | 9 => "amd64".to_owned(),
        0xaa64 | 12 => "arm64".to_owned(),
        0x014c | 0 => "386".to_owned(),
        unknown => format!("machine-{unknown:#x}"),
    }
}

/// Asks `IsWow64Process2` for the machine's PE number, if this Windows has that function.
#[cfg(windows)]
#[allow(unsafe_code, reason = "std cannot ask for the native machine")]
fn native_pe_machine() -> Option<u16> {
    use windows_sys::Win32::Foundation::HANDLE;
    use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    type Untyped = unsafe extern "system" fn() -> isize;
    type IsWow64Process2 = unsafe extern "system" fn(HANDLE, *mut u16, *mut u16) -> i32;

    // SAFETY: the names are terminated, and the function has the documented signature.
    let is_wow64_process2 = unsafe {
        let kernel = GetModuleHandleA(c"kernel32.dll".as_ptr().cast());
        let address = GetProcAddress(kernel, c"IsWow64Process2".as_ptr().cast())?;
        std::mem::transmute::<Untyped, IsWow64Process2>(address)
    };

    let mut process: u16 = 0;
    let mut native: u16 = 0;
    // SAFETY: each pointer is to a live local.
    let status = unsafe { is_wow64_process2(GetCurrentProcess(), &mut process, &mut native) };
    if status == 0 {
        return None;
    }
    Some(native)
}

#[cfg(windows)]
#[allow(unsafe_code, reason = "std cannot ask for the native machine")]
fn processor_architecture() -> u16 {
    use windows_sys::Win32::System::SystemInformation::{GetNativeSystemInfo, SYSTEM_INFO};

    // SAFETY: zeroes are a valid `SYSTEM_INFO`, and the pointer is to a live local.
    unsafe {
        let mut info: SYSTEM_INFO = std::mem::zeroed();
        GetNativeSystemInfo(&mut info);
        info.Anonymous.Anonymous.wProcessorArchitecture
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
