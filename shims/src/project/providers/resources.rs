//! The blocks that use a provider, and the local name by which each knows it.

use crate::base::hcl::{Expression, Node, TraversalOperator, Value};

/// A `resource`, `data`, `ephemeral` or `action` block.
pub struct Resource<'a> {
    kind: &'a str,
    resource_type: &'a str,
    block: &'a Node,
}

impl Resource<'_> {
    /// What tells the resource from the module's others, such as `resource.aws_instance.web`.
    pub fn key(&self) -> String {
        format!("{}.{}.{}", self.kind, self.resource_type, self.block.key)
    }

    /// The local name in the resource's `provider` argument.
    pub fn named_provider(&self) -> Option<String> {
        provider_in(self.block.get("provider")?)
    }

    /// The local name of the provider that the resource uses.
    pub fn provider(&self) -> String {
        self.named_provider()
            .unwrap_or_else(|| implied_provider(self.resource_type))
    }
}

/// The resources in a top-level item of a file.
pub fn resources_in(item: &Node) -> Vec<Resource<'_>> {
    let mut resources = Vec::new();
    match item.key.as_str() {
        "terraform" | "provider" | "module" | "import" => {}
        "check" => {
            for data in item.members().flat_map(|check| check.named("data")) {
                resources.extend(resources_in(data));
            }
        }
        kind => {
            for of_one_type in item.members() {
                for block in of_one_type.members() {
                    resources.push(Resource {
                        kind,
                        resource_type: &of_one_type.key,
                        block,
                    });
                }
            }
        }
    }
    resources
}

/// An `import` block, which can make a resource that has no block of its own.
pub struct Import {
    /// The `Resource::key` of the resource that is imported.
    pub resource_key: String,
    /// The local name of the provider that the import uses.
    pub provider: String,
}

impl Import {
    /// Reads the body of an `import` block. An import into another module is left out, since its
    /// resource has a block there.
    pub fn read(body: &[Node]) -> Option<Self> {
        let argument = |key: &str| body.iter().find(|node| node.key == key);

        let target = referenced_names(argument("to")?);
        let [resource_type, name, ..] = target.as_slice() else {
            return None;
        };
        if resource_type == "module" {
            return None;
        }

        let named_provider = argument("provider").and_then(provider_in);
        Some(Self {
            resource_key: format!("resource.{resource_type}.{name}"),
            provider: named_provider.unwrap_or_else(|| implied_provider(resource_type)),
        })
    }
}

/// The type of a resource begins with the local name of its provider: the `aws` of `aws_instance`.
fn implied_provider(resource_type: &str) -> String {
    let first_word = resource_type.split('_').next().unwrap_or_default();
    first_word.to_owned()
}

/// The local name in a `provider` argument: the `aws` of `provider = aws.west`.
fn provider_in(argument: &Node) -> Option<String> {
    referenced_names(argument).into_iter().next()
}

/// The names in a reference, up to any index: `aws` and `west` of `provider = aws.west`.
fn referenced_names(node: &Node) -> Vec<String> {
    match &node.value {
        Value::Text(text) => {
            let before_index = text.split('[').next().unwrap_or_default();
            before_index.split('.').map(str::to_owned).collect()
        }
        Value::Expression(expression) => names_in_expression(expression),
        _ => Vec::new(),
    }
}

fn names_in_expression(expression: &Expression) -> Vec<String> {
    let traversal = match expression {
        Expression::Variable(name) => return vec![name.as_str().to_owned()],
        Expression::Traversal(traversal) => traversal,
        _ => return Vec::new(),
    };
    let Some(first) = traversal.expr.as_variable() else {
        return Vec::new();
    };

    let mut names = vec![first.as_str().to_owned()];
    for operator in &traversal.operators {
        let TraversalOperator::GetAttr(name) = operator.value() else {
            break;
        };
        names.push(name.as_str().to_owned());
    }
    names
}
