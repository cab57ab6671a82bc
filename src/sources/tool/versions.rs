//! A tool's published versions, cached for an hour.

use std::collections::BTreeSet;
use std::time::Duration;

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::model::{PackageName, Version};
use url::Url;

use super::definition::Definition;
use super::{ToolSource, parse_version_list};
use crate::net::{self, Failure, Reply};
use crate::sys::files;

const FRESH_FOR: Duration = Duration::from_secs(3600);
/// GitHub lists at most 1,000 releases.
const MOST_PAGES: usize = 10;

pub fn published_versions(
    source: &ToolSource,
    definition: &Definition,
) -> Result<BTreeSet<Version>> {
    let (tool, home) = (
        &PackageName::Tool(definition.tool.clone()),
        &source.clients.settings.home,
    );
    // A mirror lists only what it holds, so a list cached from another source does not apply.
    let probe = definition
        .lists
        .first()
        .cloned()
        .or_else(|| Url::parse("https://mirror.invalid/").ok());
    let place = probe
        .as_ref()
        .map(|url| source.clients.network.place(url))
        .transpose()?;
    let signed = if source.clients.settings.config.mirror_key.is_some() {
        " (signed)"
    } else {
        ""
    };
    let origin = format!(
        "{}{signed}",
        place.as_ref().map(net::Place::identity).unwrap_or_default()
    )
    .replace('\n', " ");
    let file = home.version_list_file(tool);
    let cached = || {
        home.cached_versions(tool)
            .filter(|(from, _)| *from == origin)
            .map(|(_, versions)| versions)
    };
    let is_local = matches!(place, Some(net::Place::File(_)));
    let fresh = || {
        cached().filter(|_| {
            !source.clients.refresh && !is_local && !files::is_older_than(&file, FRESH_FOR)
        })
    };

    if let Some(versions) = if source.clients.settings.config.offline && !is_local {
        cached()
    } else {
        fresh()
    } {
        return Ok(versions);
    }
    let _lock = source
        .clients
        .store
        .lock(&format!("the list of {tool} versions"))
        .ok();
    if let Some(versions) = fresh() {
        return Ok(versions);
    }
    match (fetch_versions(source, definition), cached()) {
        (Ok(versions), _) => {
            let text = versions
                .iter()
                .fold(format!("{origin}\n"), |text, version| {
                    text + &format!("{version}\n")
                });
            if let Err(error) = source.clients.store.write(&file, text.as_bytes()) {
                source.clients.terminal.detail(error.message());
            }
            Ok(versions)
        }
        (Err(error), Some(old)) if !source.clients.refresh && !is_local && signed.is_empty() => {
            source.clients.terminal.warn(format!(
                "{}; using the list from an earlier run",
                error.message()
            ));
            Ok(old)
        }
        (Err(error), _) => Err(error.at(format!("cannot list the versions of {tool}"))),
    }
}

fn fetch_versions(source: &ToolSource, definition: &Definition) -> Result<BTreeSet<Version>> {
    let tool = &definition.tool;
    let mut failures: Vec<Failure> = Vec::new();
    match source
        .clients
        .network
        .get_from_mirror(&format!("_iacup/versions/{tool}.json"))
    {
        Some(Err(failure)) if failure.may_be_absent() => failures.push(failure),
        Some(reply) => return read(&reply?, definition),
        None => {}
    }
    for url in &definition.lists {
        match fetch_pages(source, url, definition) {
            Ok(versions) => return Ok(versions),
            Err(failure) => failures.push(failure),
        }
    }
    // A failure other than 404 is more informative, so it comes first.
    failures.sort_by_key(Failure::is_absent);
    let mut errors = failures.into_iter().map(Error::from);
    let first = errors.next().unwrap_or_else(|| {
        Error::of_kind(ErrorKind::Unsupported, "its definition has no `list`").help(format!(
            "pin an exact version, or add `list` to [tool.{tool}]"
        ))
    });
    let leading = first.message().to_owned();
    Err(errors
        .filter(|other| other.message() != leading)
        .fold(first, |error, other| error.note(other.message())))
}

fn fetch_pages(
    source: &ToolSource,
    url: &Url,
    definition: &Definition,
) -> Result<BTreeSet<Version>, Failure> {
    let mut versions = BTreeSet::new();
    for page in 1..=MOST_PAGES {
        // The address of the next page is made here, since the one in the reply would lead past a mirror.
        let mut url = url.clone();
        if page > 1 {
            url.query_pairs_mut().append_pair("page", &page.to_string());
        }
        let reply = source.clients.network.get_page(&url)?;
        versions.extend(read(&reply, definition)?);
        if !reply.has_next_page {
            break;
        }
    }
    Ok(versions)
}

fn read(reply: &Reply, definition: &Definition) -> Result<BTreeSet<Version>> {
    parse_version_list(&reply.body, definition).ok_or_else(|| match net::is_web_page(&reply.body) {
        true => net::web_page_error(&reply.place),
        false => Error::new(format!("{} is not a list of versions", reply.place))
            .help("check the source, or pin an exact version"),
    })
}
