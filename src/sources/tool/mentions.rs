//! The names by which images and CI workflows mention the tools. `plan/stated` looks for these.

use iacup_shims::base::Result;
use iacup_shims::base::toml::Node;
use iacup_shims::model::Tool;

use super::values::one_or_many;

/// The names that all the definitions give. Where two tools claim a name, the first has it.
#[derive(Default)]
pub struct Mentions {
    /// How the name of an image ends, if its tag is the version of a tool.
    images: Vec<Mention>,
    /// The GitHub actions whose input `version` is the version of a tool.
    actions: Vec<Mention>,
    /// The inputs that give a tool's version, whichever action takes them.
    version_inputs: Vec<Mention>,
    /// The inputs that give the folder to run in, whichever action takes them.
    folder_inputs: Vec<String>,
}

pub struct Mention {
    pub name: String,
    pub tool: Tool,
}

impl Mentions {
    /// Adds the names in the `[tool.NAME]` table of `tool`.
    pub(super) fn add(&mut self, tool: &Tool, table: Node<'_>) -> Result<()> {
        let mention = |name: String| Mention {
            name,
            tool: tool.clone(),
        };

        for node in one_or_many(table, "images")? {
            self.images.push(mention(node.text()?.to_owned()));
        }
        for node in one_or_many(table, "actions")? {
            let action = node.text()?.to_ascii_lowercase();
            self.actions.push(mention(action));
        }
        for node in one_or_many(table, "version_inputs")? {
            let input = plain_input_name(node.text()?);
            self.version_inputs.push(mention(input));
        }
        for node in one_or_many(table, "folder_inputs")? {
            self.folder_inputs.push(plain_input_name(node.text()?));
        }
        Ok(())
    }

    /// The tool whose version is the tag of the image called `name`, in any registry.
    pub fn tool_of_image(&self, name: &str) -> Option<&Tool> {
        let image = self
            .images
            .iter()
            .find(|image| ends_with_parts(name, &image.name))?;
        Some(&image.tool)
    }

    /// The tool whose version `input` gives to `action`, whose name must be in lower case.
    pub fn tool_of_input(&self, action: &str, input: &str) -> Option<&Tool> {
        let input = plain_input_name(input);
        if let Some(tool) = tool_called(&self.version_inputs, &input) {
            return Some(tool);
        }
        if input == "version" {
            return tool_called(&self.actions, action);
        }
        None
    }

    /// The inputs that give a tool's version, in lower case and with `_`. Workflows give the same
    /// names to their variables.
    pub fn version_inputs(&self) -> &[Mention] {
        &self.version_inputs
    }

    /// Whether `input` gives the folder in which an action runs its tools.
    pub fn is_folder_input(&self, input: &str) -> bool {
        let input = plain_input_name(input);
        input == "working_directory" || self.folder_inputs.contains(&input)
    }
}

fn tool_called<'a>(mentions: &'a [Mention], name: &str) -> Option<&'a Tool> {
    let mention = mentions.iter().find(|mention| mention.name == name)?;
    Some(&mention.tool)
}

/// GitHub ignores the case of an input's name, and actions differ over `-` and `_`.
fn plain_input_name(name: &str) -> String {
    name.to_ascii_lowercase().replace('-', "_")
}

/// Whether `ending` is the whole of `name`, or all that follows one of its slashes.
fn ends_with_parts(name: &str, ending: &str) -> bool {
    name.strip_suffix(ending)
        .is_some_and(|start| start.is_empty() || start.ends_with('/'))
}
