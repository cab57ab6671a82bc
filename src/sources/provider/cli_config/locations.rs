//! Where Terraform and OpenTofu look for their CLI configuration, and for providers of the user's own.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::model::Tool;
use iacup_shims::settings::Settings;

/// The configuration files in the order that they are read, and the implied mirrors. The second of those is the user's
/// own plugin folder, which may also hold a credentials helper.
pub fn locations(settings: &Settings, engine: &Tool) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let env = &settings.env;
    let home = if cfg!(windows) {
        env.path("APPDATA")
    } else {
        env.user_folder()
    }
    .unwrap_or_default();
    let [tofurc, terraformrc, folder] = if cfg!(windows) {
        ["tofu.rc", "terraform.rc", "terraform.d"]
    } else {
        [".tofurc", ".terraformrc", ".terraform.d"]
    }
    .map(|name| home.join(name));
    let is_tofu = *engine == Tool::TOFU;
    let xdg = env
        .path("XDG_CONFIG_HOME")
        .filter(|_| is_tofu)
        .map(|path| path.join("opentofu"));
    let main = [
        is_tofu.then_some(tofurc),
        Some(terraformrc),
        xdg.as_ref().map(|path| path.join("tofurc")),
    ];
    let folder = xdg.filter(|_| !folder.exists()).unwrap_or(folder);

    let data_home = env
        .path("XDG_DATA_HOME")
        .unwrap_or_else(|| home.join(".local/share"));
    let data_dirs = std::env::split_paths(
        env.get("XDG_DATA_DIRS")
            .unwrap_or("/usr/local/share:/usr/share".as_ref()),
    );
    let mut plugins = vec![
        settings.cwd.join("terraform.d/plugins"),
        folder.join("plugins"),
        home.join("HashiCorp/Terraform/plugins"),
    ];
    plugins.extend(
        [&home, Path::new("/")]
            .map(|top| top.join("Library/Application Support/io.terraform/plugins")),
    );
    plugins.extend(is_tofu.then(|| data_home.join("opentofu/plugins")));
    plugins.extend(
        std::iter::once(data_home)
            .chain(data_dirs)
            .map(|data| data.join("terraform/plugins")),
    );

    // Either variable makes Terraform skip the folder, and with it the logins of `terraform login`.
    if let Some(named) = env
        .path("TF_CLI_CONFIG_FILE")
        .or(env.path("TERRAFORM_CONFIG"))
    {
        return (vec![settings.cwd.join(named)], plugins);
    }
    let is_config = |path: &PathBuf| {
        [".tfrc", ".tfrc.json"]
            .iter()
            .any(|ending| path.to_string_lossy().ends_with(ending))
    };
    let mut files: Vec<PathBuf> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(is_config)
        .collect();
    files.sort();
    (
        main.into_iter()
            .flatten()
            .find(|path| path.exists())
            .into_iter()
            .chain(files)
            .collect(),
        plugins,
    )
}
