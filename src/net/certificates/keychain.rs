//! The authorities that macOS trusts for TLS.
//!
//! Apple's frameworks can be linked only with its SDK, so they are opened at run time. That also keeps them out of
//! the start-up of every call that needs no TLS.
#![allow(unsafe_code, reason = "the Keychain has only a C interface")]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use rustls::pki_types::CertificateDer;

/// Any Core Foundation object.
type Object = *const c_void;

/// The user's settings override the administrator's, which override Apple's.
const DOMAINS: [u32; 3] = [0, 1, 2];
const UTF8: u32 = 0x0800_0100;
const SIGNED_32_BITS: isize = 3;
const TRUST_ROOT: i32 = 1;
const TRUST_AS_ROOT: i32 = 2;
const DENY: i32 = 3;

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*) $(-> $result:ty)?;)+) => {
        struct Security {
            $($field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        impl Security {
            /// Core Foundation's functions are found through Security, which depends on it. Neither is ever closed.
            fn open() -> Option<Self> {
                let path = c"/System/Library/Frameworks/Security.framework/Security";
                // SAFETY: the names are terminated, and each function is given the signature that Apple documents.
                unsafe {
                    let library = std::ptr::NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY))?.as_ptr();
                    Some(Self {$(
                        $field: std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($argument),*) $(-> $result)?>>(
                            libc::dlsym(library, $symbol.as_ptr()),
                        )?,
                    )+})
                }
            }
        }
    };
}

functions! {
    copy_certificates = c"SecTrustSettingsCopyCertificates" (u32, *mut Object) -> i32;
    copy_settings = c"SecTrustSettingsCopyTrustSettings" (Object, u32, *mut Object) -> i32;
    copy_encoding = c"SecCertificateCopyData" (Object) -> Object;
    array_length = c"CFArrayGetCount" (Object) -> isize;
    array_item = c"CFArrayGetValueAtIndex" (Object, isize) -> Object;
    data_length = c"CFDataGetLength" (Object) -> isize;
    data_bytes = c"CFDataGetBytePtr" (Object) -> *const u8;
    dictionary_value = c"CFDictionaryGetValue" (Object, Object) -> Object;
    number_value = c"CFNumberGetValue" (Object, isize, *mut c_void) -> u8;
    create_string = c"CFStringCreateWithCString" (Object, *const c_char, u32) -> Object;
    equal = c"CFEqual" (Object, Object) -> u8;
    release = c"CFRelease" (Object);
}

/// An object from a function with Copy or Create in its name, which the caller must release.
struct Owned<'a>(Object, &'a Security);

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        // SAFETY: the object is not null, and this is its one release.
        unsafe { (self.1.release)(self.0) }
    }
}

impl Security {
    fn own(&self, object: Object) -> Option<Owned<'_>> {
        (!object.is_null()).then(|| Owned(object, self))
    }

    /// Calls `visit` with each item of the array that `copy` yields. Returns their number, if it yields one.
    fn each(
        &self,
        copy: impl FnOnce(*mut Object) -> i32,
        mut visit: impl FnMut(Object),
    ) -> Option<isize> {
        let mut array = null();
        let array = (copy(&raw mut array) == 0).then(|| self.own(array))??;
        // SAFETY: it is an array, which keeps its items alive, and each index is within it.
        unsafe {
            let length = (self.array_length)(array.0);
            (0..length).for_each(|index| visit((self.array_item)(array.0, index)));
            Some(length)
        }
    }

    fn string(&self, text: &CStr) -> Option<Owned<'_>> {
        // SAFETY: the text is terminated, and a null allocator is the default one.
        self.own(unsafe { (self.create_string)(null_mut(), text.as_ptr(), UTF8) })
    }

    fn encoding(&self, certificate: Object) -> Option<Vec<u8>> {
        // SAFETY: it is a certificate, and its bytes are copied before they are released.
        unsafe {
            let data = self.own((self.copy_encoding)(certificate))?;
            let length = usize::try_from((self.data_length)(data.0))
                .ok()
                .filter(|&length| length > 0)?;
            Some(std::slice::from_raw_parts((self.data_bytes)(data.0), length).to_vec())
        }
    }

    /// What one entry of a certificate's trust settings says about TLS servers in general, if anything.
    fn verdict_of(&self, entry: Object) -> Option<bool> {
        let value = |key: &CStr| {
            // SAFETY: the entry is a dictionary, which keeps its values alive.
            let value = unsafe { (self.dictionary_value)(entry, self.string(key)?.0) };
            (!value.is_null()).then_some(value)
        };
        let for_servers = self.string(c"sslServer")?;
        let is_for_servers = match value(c"kSecTrustSettingsPolicyName") {
            // SAFETY: both are live objects.
            Some(name) => (unsafe { (self.equal)(name, for_servers.0) }) != 0,
            None => value(c"kSecTrustSettingsPolicy").is_none(),
        };
        // Trust for one host or one application must not become trust for all.
        let is_narrow = value(c"kSecTrustSettingsPolicyString")
            .or(value(c"kSecTrustSettingsApplication"))
            .is_some();
        let mut result = TRUST_ROOT;
        if let Some(number) = value(c"kSecTrustSettingsResult") {
            // SAFETY: the value under this key is a number, and the destination has the size asked for.
            (unsafe { (self.number_value)(number, SIGNED_32_BITS, (&raw mut result).cast()) } != 0)
                .then_some(())?;
        }
        (is_for_servers && !is_narrow && matches!(result, TRUST_ROOT | TRUST_AS_ROOT | DENY))
            .then_some(result != DENY)
    }

    fn verdict(&self, certificate: Object, domain: u32) -> Option<bool> {
        let mut verdict = None;
        // SAFETY: it is a certificate, and `array` points to a live local.
        let copy = |array| unsafe { (self.copy_settings)(certificate, domain, array) };
        let entries = self.each(copy, |entry| {
            verdict = verdict.or_else(|| self.verdict_of(entry))
        })?;
        // An empty list of settings means "always trust".
        if entries == 0 { Some(true) } else { verdict }
    }
}

pub fn certificates() -> Vec<CertificateDer<'static>> {
    let Some(security) = Security::open() else {
        return Vec::new();
    };
    let mut verdicts = BTreeMap::new();
    for domain in DOMAINS {
        // SAFETY: `array` points to a live local.
        let copy = |array| unsafe { (security.copy_certificates)(domain, array) };
        security.each(copy, |certificate| {
            if let Some((encoding, verdict)) = security
                .encoding(certificate)
                .zip(security.verdict(certificate, domain))
            {
                verdicts.entry(encoding).or_insert(verdict);
            }
        });
    }
    verdicts
        .into_iter()
        .filter(|(_, is_trusted)| *is_trusted)
        .map(|(encoding, _)| encoding.into())
        .collect()
}
