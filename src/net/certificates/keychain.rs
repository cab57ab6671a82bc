//! The authorities that macOS trusts for TLS.
//!
//! Apple's frameworks can be linked only with its SDK, so they are opened at run time. That also
//! keeps them out of the start-up of every call that needs no TLS.
#![allow(unsafe_code, reason = "the Keychain has only a C interface")]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr::{NonNull, null, null_mut};

use rustls::pki_types::CertificateDer;

/// Any Core Foundation object.
type Object = *const c_void;

const USER_DOMAIN: u32 = 0;
const ADMINISTRATOR_DOMAIN: u32 = 1;
const APPLE_DOMAIN: u32 = 2;

const SUCCESS: i32 = 0;
const UTF8: u32 = 0x0800_0100;
const SIGNED_32_BITS: isize = 3;

// The results that an entry of trust settings can give.
const TRUST_ROOT: i32 = 1;
const TRUST_AS_ROOT: i32 = 2;
const DENY: i32 = 3;

/// Returns the certificates that the Keychain trusts for TLS servers in general.
pub fn certificates() -> Vec<CertificateDer<'static>> {
    let Some(security) = Security::open() else {
        return Vec::new();
    };

    // The user's settings override the administrator's, which override Apple's.
    let mut verdicts = BTreeMap::new();
    for domain in [USER_DOMAIN, ADMINISTRATOR_DOMAIN, APPLE_DOMAIN] {
        let Some(certificates) = security.certificates_in(domain) else {
            continue;
        };
        for &certificate in &certificates.items {
            if let Some(encoding) = security.encoding(certificate)
                && let Some(verdict) = security.verdict(certificate, domain)
            {
                verdicts.entry(encoding).or_insert(verdict);
            }
        }
    }

    verdicts.retain(|_, verdict| *verdict == Verdict::Trusted);
    verdicts.into_keys().map(CertificateDer::from).collect()
}

/// What trust settings say about a certificate's use for TLS servers in general.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Trusted,
    Denied,
}

/// Declares `Security`, with a field for each C function, and `Security::open`, which finds them.
macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*) $(-> $result:ty)?;)+) => {
        struct Security {
            $($field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        impl Security {
            /// Opens the framework, which is never closed. Core Foundation's functions are found
            /// through it too, since it depends on that one.
            fn open() -> Option<Self> {
                let path = c"/System/Library/Frameworks/Security.framework/Security";
                // SAFETY: the path is terminated.
                let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
                let library = NonNull::new(library)?.as_ptr();

                Some(Self {$(
                    $field: {
                        type Function = unsafe extern "C" fn($($argument),*) $(-> $result)?;
                        // SAFETY: the name is terminated, and the function is given the signature
                        // that Apple documents. A null address becomes `None`.
                        unsafe {
                            let address = libc::dlsym(library, $symbol.as_ptr());
                            transmute::<*mut c_void, Option<Function>>(address)?
                        }
                    },
                )+})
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
struct Owned<'a> {
    object: Object,
    security: &'a Security,
}

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        // SAFETY: the object is not null, and this is its one release.
        unsafe { (self.security.release)(self.object) }
    }
}

/// The items of a Core Foundation array, together with the array that keeps them alive.
struct Array<'a> {
    items: Vec<Object>,
    _array: Owned<'a>,
}

impl Security {
    /// Returns the certificates that have trust settings in `domain`.
    fn certificates_in(&self, domain: u32) -> Option<Array<'_>> {
        let mut array = null();
        // SAFETY: the destination is a live local.
        let status = unsafe { (self.copy_certificates)(domain, &raw mut array) };
        if status != SUCCESS {
            return None;
        }
        self.own_array(array)
    }

    /// Returns the entries of a certificate's trust settings in `domain`.
    fn trust_settings(&self, certificate: Object, domain: u32) -> Option<Array<'_>> {
        let mut array = null();
        // SAFETY: the object is a certificate, and the destination is a live local.
        let status = unsafe { (self.copy_settings)(certificate, domain, &raw mut array) };
        if status != SUCCESS {
            return None;
        }
        self.own_array(array)
    }

    /// Returns a certificate's bytes in DER.
    fn encoding(&self, certificate: Object) -> Option<Vec<u8>> {
        // SAFETY: the object is a certificate.
        let data = self.own(unsafe { (self.copy_encoding)(certificate) })?;
        // SAFETY: the object is live data.
        let length = unsafe { (self.data_length)(data.object) };
        let length = usize::try_from(length).ok()?;
        if length == 0 {
            return None;
        }
        // SAFETY: the data has this many bytes, and they are copied before it is released.
        let bytes = unsafe { std::slice::from_raw_parts((self.data_bytes)(data.object), length) };
        Some(bytes.to_vec())
    }

    /// Returns the verdict of the first of a certificate's trust settings that gives one.
    fn verdict(&self, certificate: Object, domain: u32) -> Option<Verdict> {
        let settings = self.trust_settings(certificate, domain)?;
        // An empty list of settings means "always trust".
        if settings.items.is_empty() {
            return Some(Verdict::Trusted);
        }
        settings
            .items
            .iter()
            .find_map(|&entry| self.verdict_of_entry(entry))
    }

    fn verdict_of_entry(&self, entry: Object) -> Option<Verdict> {
        let server_policy = self.string(c"sslServer")?;
        let is_for_servers = match self.value(entry, c"kSecTrustSettingsPolicyName") {
            Some(policy) => self.are_equal(policy, server_policy.object),
            None => self.value(entry, c"kSecTrustSettingsPolicy").is_none(),
        };
        if !is_for_servers {
            return None;
        }

        // Trust for one host or one application must not become trust for all.
        let host = self.value(entry, c"kSecTrustSettingsPolicyString");
        let application = self.value(entry, c"kSecTrustSettingsApplication");
        if host.is_some() || application.is_some() {
            return None;
        }

        let result = match self.value(entry, c"kSecTrustSettingsResult") {
            Some(number) => self.integer(number)?,
            None => TRUST_ROOT,
        };
        match result {
            TRUST_ROOT | TRUST_AS_ROOT => Some(Verdict::Trusted),
            DENY => Some(Verdict::Denied),
            _ => None,
        }
    }
}

/// Core Foundation's own types.
impl Security {
    /// Takes on the duty to release `object`, unless it is null.
    fn own(&self, object: Object) -> Option<Owned<'_>> {
        if object.is_null() {
            return None;
        }
        Some(Owned {
            object,
            security: self,
        })
    }

    fn own_array(&self, array: Object) -> Option<Array<'_>> {
        let array = self.own(array)?;
        // SAFETY: the object is a live array.
        let length = unsafe { (self.array_length)(array.object) };
        let mut items = Vec::new();
        for index in 0..length {
            // SAFETY: the index is within the array.
            items.push(unsafe { (self.array_item)(array.object, index) });
        }
        Some(Array {
            items,
            _array: array,
        })
    }

    fn string(&self, text: &CStr) -> Option<Owned<'_>> {
        // SAFETY: the text is terminated, and a null allocator is the default one.
        self.own(unsafe { (self.create_string)(null_mut(), text.as_ptr(), UTF8) })
    }

    /// Returns the value under `key`, which lives for as long as the dictionary does.
    fn value(&self, dictionary: Object, key: &CStr) -> Option<Object> {
        let key = self.string(key)?;
        // SAFETY: the objects are a live dictionary and a live string.
        let value = unsafe { (self.dictionary_value)(dictionary, key.object) };
        if value.is_null() {
            return None;
        }
        Some(value)
    }

    fn integer(&self, number: Object) -> Option<i32> {
        let mut integer = 0_i32;
        let destination = (&raw mut integer).cast();
        // SAFETY: the object is a number, and the destination has the size that is asked for.
        let was_converted = unsafe { (self.number_value)(number, SIGNED_32_BITS, destination) };
        if was_converted == 0 {
            return None;
        }
        Some(integer)
    }

    fn are_equal(&self, left: Object, right: Object) -> bool {
        // SAFETY: both are live objects.
        unsafe { (self.equal)(left, right) != 0 }
    }
}
