//! Which proxy a request goes through. The variables mean what they mean to Terraform, which is written in Go.

use std::net::IpAddr;

use iacup_shims::base::{Environment, Error, Result};
use ipnet::IpNet;
use url::{Host, Url};

pub struct Proxies {
    /// One that cannot be read fails only the requests that would use it.
    http: Option<Result<Url>>,
    https: Option<Result<Url>>,
    exempt: NoProxy,
}

impl Proxies {
    pub fn read(env: &Environment) -> Self {
        let first_set = |names: &[&'static str]| {
            names
                .iter()
                .find_map(|&name| Some((name, env.get(name)?.to_string_lossy().into_owned())))
        };
        let proxy = |names: [&'static str; 2]| {
            let (name, text) =
                first_set(&names).or_else(|| first_set(&["ALL_PROXY", "all_proxy"]))?;
            Some(proxy_url(text.trim()).map_err(|error| error.at(name)))
        };
        Self {
            // In a CGI program, the client's `Proxy` header sets HTTP_PROXY.
            http: proxy(["HTTP_PROXY", "http_proxy"])
                .filter(|_| env.get("REQUEST_METHOD").is_none()),
            https: proxy(["HTTPS_PROXY", "https_proxy"]),
            exempt: NoProxy::parse(&first_set(&["NO_PROXY", "no_proxy"]).unwrap_or_default().1),
        }
    }

    pub fn for_url(&self, url: &Url) -> Result<Option<Url>> {
        let proxy = if url.scheme() == "https" {
            &self.https
        } else {
            &self.http
        };
        proxy
            .clone()
            .filter(|_| !self.exempt.covers(url))
            .transpose()
    }
}

fn proxy_url(text: &str) -> Result<Url> {
    let text = match text.split_once("://") {
        // Go leaves it to the proxy to resolve the host's name, which the HTTP library calls `socks5h`.
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("socks5") => {
            format!("socks5h://{rest}")
        }
        Some(_) => text.to_owned(),
        None => format!("http://{text}"),
    };
    let is_usable =
        |url: &Url| url.has_host() && matches!(url.scheme(), "http" | "https" | "socks5h");
    // The text is not repeated, as it may hold a password.
    Url::parse(&text).ok().filter(is_usable).ok_or_else(|| {
        Error::unavailable("this is not the address of an http, https or socks5 proxy").help(
            "write it like http://HOST:PORT; special characters in a password are percent-encoded",
        )
    })
}

/// The entries of NO_PROXY, each with the one port that it is limited to, if any.
struct NoProxy(Vec<(Exempt, Option<u16>)>);

enum Exempt {
    Everything,
    Addresses(IpNet),
    /// A name and all those below it.
    Domain(String),
    Subdomains(String),
}

impl NoProxy {
    /// As in Go, an entry that cannot be read matches nothing.
    fn parse(text: &str) -> Self {
        Self(
            text.split(',')
                .filter_map(|entry| Self::entry(entry.trim()))
                .collect(),
        )
    }

    fn entry(text: &str) -> Option<(Exempt, Option<u16>)> {
        if text == "*" {
            return Some((Exempt::Everything, None));
        }
        if let Some(network) = text
            .parse()
            .ok()
            .or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
        {
            return Some((Exempt::Addresses(network), None));
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, "")) => (host, None),
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (text, None),
        };
        let parent = host.strip_prefix("*.").or(host.strip_prefix('.'));
        let exempt = match (Host::parse(parent.unwrap_or(host)).ok()?, parent) {
            (Host::Domain(name), Some(_)) => Exempt::Subdomains(name),
            (Host::Domain(name), None) => Exempt::Domain(name),
            (_, Some(_)) => return None,
            (_, None) => {
                Exempt::Addresses(host.trim_matches(['[', ']']).parse::<IpAddr>().ok()?.into())
            }
        };
        Some((exempt, port))
    }

    /// This machine is never reached through a proxy, whatever the entries are.
    fn covers(&self, url: &Url) -> bool {
        let (name, address) = match url.host() {
            Some(Host::Ipv4(address)) => ("", Some(IpAddr::from(address))),
            Some(Host::Ipv6(address)) => ("", Some(address.to_canonical())),
            _ => (url.host_str().unwrap_or_default(), None),
        };
        let is_below = |parent: &str| {
            name.strip_suffix(parent)
                .is_some_and(|rest| rest.ends_with('.'))
        };
        let matches = |exempt: &Exempt| match exempt {
            Exempt::Everything => true,
            Exempt::Addresses(network) => address.is_some_and(|address| network.contains(&address)),
            Exempt::Domain(domain) => name == domain || is_below(domain),
            Exempt::Subdomains(parent) => is_below(parent),
        };
        let has_port = |port: &Option<u16>| port.is_none() || *port == url.port_or_known_default();
        name == "localhost"
            || address.is_some_and(|address| address.is_loopback())
            || self
                .0
                .iter()
                .any(|(exempt, port)| matches(exempt) && has_port(port))
    }
}

/// These are not run through the binary, where each host that is exempt would be looked up and contacted.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (list, exempt, proxied) in [
            (
                "",
                "localhost:8443 127.0.0.1 127.9.9.9 [::1] [::ffff:127.0.0.1]",
                "corp.test localhost.test 192.0.2.1",
            ),
            (
                "*.corp.test",
                "a.corp.test a.b.corp.test:8443",
                "corp.test acorp.test",
            ),
            (".corp.test", "a.corp.test", "corp.test acorp.test"),
            (
                "CORP.test",
                "corp.test a.Corp.test:8443",
                "acorp.test corp.test.example",
            ),
            (
                "corp.test:8443",
                "corp.test:8443 a.corp.test:8443",
                "corp.test corp.test:8444",
            ),
            ("*.corp.test:443", "a.corp.test", "a.corp.test:8443"),
            (
                "192.0.2.1, 198.51.100.7/24",
                "192.0.2.1:8443 198.51.100.200",
                "192.0.2.2 198.51.101.1",
            ),
            (
                "192.0.2.1:8443,[2001:db8::1]:8443",
                "192.0.2.1:8443 [2001:db8::1]:8443",
                "192.0.2.1 [2001:db8::1]",
            ),
            (
                "2001:db8::1,2001:db8:1::/48",
                "[2001:db8::1] [2001:db8:1::9]",
                "[2001:db8::2]",
            ),
            ("bücher.test", "xn--bcher-kva.test", "bucher.test"),
            (
                ",:443, a.test b.test ,c.test:https,https://d.test,*e.test, f.test",
                "f.test",
                "a.test c.test d.test e.test",
            ),
            ("a.test, *", "b.test 192.0.2.1", ""),
        ] {
            let covers =
                |host| NoProxy::parse(list).covers(&format!("https://{host}/").parse().unwrap());
            exempt
                .split_whitespace()
                .for_each(|host| assert!(covers(host), "`{list}` must cover {host}"));
            proxied
                .split_whitespace()
                .for_each(|host| assert!(!covers(host), "`{list}` must not cover {host}"));
        }
    }
}
