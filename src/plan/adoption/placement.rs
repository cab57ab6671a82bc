//! The fewest pins that give each directory its version, and give none to a directory whose version is not known.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::model::Request;

use super::versions::{Choice, Finding, Findings};

/// An index into the choices. `None` is no pin from above.
type Inherited = Option<usize>;

/// Hiding a pin with `system` is worth any number of ordinary pins.
const COST_OF_SYSTEM: u64 = 1 << 32;

struct Tree<'a> {
    findings: &'a Findings,
    choices: Vec<&'a Choice>,
    children: BTreeMap<&'a Path, BTreeSet<&'a Path>>,
    /// For each directory and each pin that it may inherit: the least cost there and below, and the pin that then applies.
    best: BTreeMap<(&'a Path, Inherited), (u64, Inherited)>,
}

/// By the directory to write each in, at or below `top`.
pub fn fewest_pins(top: &Path, findings: &Findings) -> Vec<(PathBuf, Choice)> {
    let mut tree = Tree {
        findings,
        choices: Vec::new(),
        children: BTreeMap::new(),
        best: BTreeMap::new(),
    };
    for (dir, (_, finding)) in findings
        .iter()
        .filter(|(_, (_, finding))| !matches!(finding, Finding::Pinned))
    {
        if let Finding::Stated(choice) | Finding::Required(choice) = finding {
            tree.choices
                .extend((!tree.choices.contains(&choice)).then_some(choice));
        }
        for (child, parent) in dir
            .ancestors()
            .zip(dir.ancestors().skip(1))
            .take_while(|(child, _)| *child != top)
        {
            tree.children.entry(parent).or_default().insert(child);
        }
    }
    tree.fill(top);
    let mut pins = Vec::new();
    tree.collect(top, None, &mut pins);
    pins
}

impl<'a> Tree<'a> {
    fn accepts(&self, dir: &Path, pin: Inherited) -> bool {
        let pin = pin.map(|index| self.choices[index]);
        match self.findings.get(dir).map(|(_, finding)| finding) {
            None | Some(Finding::Pinned) => true,
            Some(Finding::Required(choice)) => pin.is_none_or(|pin| pin == choice),
            Some(Finding::Stated(choice)) => pin == Some(choice),
            Some(Finding::Unknown(_)) => pin.is_none(),
        }
    }

    fn fill(&mut self, dir: &'a Path) {
        let children = self.children.get(dir).cloned().unwrap_or_default();
        children.iter().for_each(|child| self.fill(child));
        let all = Vec::from_iter((0..self.choices.len()).map(Some).chain([None]));
        let below = |pin: &Inherited| {
            (
                children
                    .iter()
                    .map(|child| self.best[&(*child, *pin)].0)
                    .sum::<u64>(),
                *pin,
            )
        };
        let costs = Vec::from_iter(all.iter().filter(|pin| self.accepts(dir, **pin)).map(below));
        // `system` is written in the directory that needs it, and not above that, where it would hide more.
        let may_hide = self.findings.contains_key(dir);
        for inherited in all {
            let with_pin = costs
                .iter()
                .filter(|(_, pin)| pin.is_some() || may_hide || inherited.is_none())
                .map(|(cost, pin)| {
                    let own = if *pin == inherited {
                        0
                    } else {
                        pin.map_or(COST_OF_SYSTEM, |_| 1)
                    };
                    (cost + own, *pin)
                });
            // Of two ways that cost the same, the one with the higher pin is taken.
            let best = with_pin.min_by_key(|(cost, pin)| (*cost, *pin == inherited));
            self.best.insert(
                (dir, inherited),
                best.unwrap_or((COST_OF_SYSTEM, inherited)),
            );
        }
    }

    fn collect(&self, dir: &Path, inherited: Inherited, pins: &mut Vec<(PathBuf, Choice)>) {
        let (_, own) = self.best[&(dir, inherited)];
        let hidden = inherited.map(|index| Choice {
            request: Request::System,
            ..self.choices[index].clone()
        });
        let pin = own
            .map(|index| self.choices[index].clone())
            .or(hidden)
            .filter(|_| own != inherited);
        pins.extend(pin.map(|pin| (dir.to_owned(), pin)));
        self.children
            .get(dir)
            .into_iter()
            .flatten()
            .for_each(|child| self.collect(child, own, pins));
    }
}
