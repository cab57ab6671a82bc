//! The commands that install, update and remove iacup itself.

use super::context::Context;
use crate::cli::arguments::itself::{Setup, Uninstall, Update};
use crate::cli::printer::Outcome;
use crate::cli::questions;
use crate::ops;

pub fn setup(context: &Context<'_>, args: Setup) -> Outcome {
    let modify_path = !args.no_modify_path;
    let report = ops::setup::run(context.services, modify_path)?;
    context.printer.show(report)
}

pub fn update(context: &Context<'_>, args: Update) -> Outcome {
    let services = context.services;
    let report = ops::self_update::run(services, args.release, args.allow_downgrade, args.check)?;
    context.printer.show(report)
}

pub fn uninstall(context: &Context<'_>, args: Uninstall) -> Outcome {
    if !args.yes {
        questions::confirm_removal(context.services.settings.home.root())?;
    }
    let report = ops::self_uninstall::run(context.services)?;
    context.printer.show(report)
}
