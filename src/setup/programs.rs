//! Which programs `setup` puts in `bin/`, and where it gets them.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::Path;

use iacup_shims::error::IoContext;
use iacup_shims::home::Product;
use iacup_shims::pins::Search;
use iacup_shims::tool::Tool;
use iacup_shims::{Error, Result};

use super::carried_shim;
use crate::manager::Manager;
use crate::store::shims::SHIM;

pub fn running_program(manager: &Manager) -> Result<&Path> {
    let unknown = || Error::new("cannot tell where the running iacup is").help("on Linux, mount /proc and try again");
    manager.context.executable.as_deref().ok_or_else(unknown)
}

/// Places the running iacup. Returns the names that changed.
pub fn place_programs(manager: &Manager, tools: &[Tool]) -> Result<Vec<String>> {
    let own = running_program(manager)?;
    let program = fs::read(own).cannot("read", own)?;
    // A release carries the small shim, and Cargo puts it beside iacup. With neither, iacup serves as its own.
    let beside = || fs::read(own.with_file_name(format!("{SHIM}{EXE_SUFFIX}"))).ok();
    let shim = carried_shim(&program).map(<[u8]>::to_vec).or_else(beside);
    manager.store.place_programs(&program, shim.as_ref().unwrap_or(&program), tools)
}

/// Places another release of iacup.
pub fn replace_programs(manager: &Manager, program: &[u8]) -> Result<Vec<String>> {
    manager.store.place_programs(program, carried_shim(program).unwrap_or(program), &shimmed_tools(manager, &[]))
}

pub fn shimmed_tools(manager: &Manager, also: &[Tool]) -> Vec<Tool> {
    let context = &manager.context;
    let search = Search::new(context);
    let mut tools = context.config.tools();
    tools.retain(|tool| {
        Tool::ALWAYS_SHIMMED.contains(tool)
            || also.contains(tool)
            || manager.store.program(tool.name()).exists()
            || context.config.defaults.contains_key(tool)
            || !context.home.builds(&Product::Tool(tool.clone())).is_empty()
            || matches!(search.nearest_pin(&context.cwd, tool), Ok(Some(_)))
    });
    tools
}
