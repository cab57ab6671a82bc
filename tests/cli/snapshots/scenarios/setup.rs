//! `setup` and `self`.

use super::{Transcript, publish};
use crate::bare;

#[test]
fn from_setup_to_uninstall() {
    let mut it = Transcript::new(bare());
    publish(&it, "terraform", "1.5.7");
    it.file("../user/.profile", "# Mine.");
    it.file("../user/.tfenv/version", "1.5.7\n");
    it.script(
        "iacup doctor [--json]
        iacup self uninstall --yes [--json]
        PATH=<root>/path SHELL=/bin/zsh iacup setup
        iacup setup [--json]
        find ../user
        cat ../user/.profile
        cat ../user/.zshenv
        find '../iacup home/bin'
        cat '../iacup home/iacup-home.toml'
        cat '../iacup home/config.toml'
        terraform version
        iacup self update [--json]
        iacup self update --check
        iacup self uninstall [--json]
        iacup self uninstall --yes
        find '../iacup home'
        find ../user
        cat ../user/.profile
        SHELL=/usr/bin/fish iacup setup --json
        cat ../user/.config/fish/conf.d/iacup.fish
        iacup self uninstall --yes --json
        PATH=<root>/path iacup setup --no-modify-path
        find ../user",
    );
    it.check("setup");
}
