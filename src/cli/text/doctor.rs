//! `iacup doctor` as text: the policy's rules that are in force, and then each finding.

use iacup_shims::base::{Result, printable};

use super::Text;
use super::pieces::print_paragraphs;
use crate::cli::stdout::print;
use crate::cli::table::Table;
use crate::ops::ReportedRule;
use crate::ops::doctor::{Finding, Report, Severity};
use crate::sys::Terminal;

impl Text for Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        if !self.policy.is_empty() {
            print(table_of_rules(&self.policy).render() + "\n")?;
        }
        if self.findings.is_empty() {
            return print(no_problems(self));
        }
        print_paragraphs(self.findings.iter().map(describe_finding).collect())
    }
}

fn table_of_rules(rules: &[ReportedRule]) -> Table {
    let mut table = Table::new(&["RULE", "VALUE", "SET IN"]);
    for ReportedRule { key, value, place } in rules {
        table.row([key.to_string(), value.clone(), place.to_string()]);
    }
    table
}

fn no_problems(report: &Report) -> String {
    let platform = report.platform;
    let caveat = if report.sources_checked {
        ""
    } else {
        "; offline, so no source was checked"
    };
    format!("no problems found on this {platform} machine{caveat}\n")
}

fn describe_finding(finding: &Finding) -> String {
    let severity = match finding.severity {
        Severity::Problem => "problem",
        Severity::Warning => "warning",
    };
    let message = printable(&finding.message);
    let fix = printable(&finding.fix);
    format!("{severity}: {message}\n    fix: {fix}\n")
}
