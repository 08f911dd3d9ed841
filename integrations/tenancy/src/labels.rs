//! Kubernetes' rules for names, labels and label selectors.

use kube::core::{Expression, Selector};

/// Whether Kubernetes takes this as a label's value, or as the last part of its key.
pub(crate) fn is_label_value(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || matches!(c, '-' | '_' | '.'))
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    is_label_value(text) && !text.contains(|c: char| c.is_ascii_uppercase() || c == '_' || c == '.')
}

pub(crate) fn is_key(text: &str) -> bool {
    let (domain, name) = text.split_once('/').unwrap_or(("a", text));
    domain.len() <= 253 && domain.split('.').all(is_dns_label) && is_label_value(name)
}

/// Reads a selector as `kubectl get --selector` takes it, apart from `<` and `>`. kube can only print one.
pub(crate) fn parse_selector(text: &str) -> Option<Selector> {
    if text.trim().is_empty() {
        return Some(Selector::default());
    }
    let mut is_in_list = false;
    let requirements = text.split(|c| {
        is_in_list = c == '(' || is_in_list && c != ')';
        c == ',' && !is_in_list
    });
    requirements.map(parse_requirement).collect()
}

fn parse_requirement(text: &str) -> Option<Expression> {
    let key = |text: &str| is_key(text.trim()).then(|| text.trim().to_owned());
    let value = |text: &str| {
        Some(text.trim().to_owned()).filter(|value| value.is_empty() || is_label_value(value))
    };
    Some(if let Some((head, list)) = text.split_once('(') {
        let values =
            list.trim_end().strip_suffix(')')?.split(',').map(value).collect::<Option<_>>()?;
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Expression::In(key(name)?, values),
            [name, "notin"] => Expression::NotIn(key(name)?, values),
            _ => return None,
        }
    } else if let Some((name, other)) = text.split_once("!=") {
        Expression::NotEqual(key(name)?, value(other)?)
    } else if let Some((name, wanted)) = text.split_once("==").or(text.split_once('=')) {
        Expression::Equal(key(name)?, value(wanted)?)
    } else if let Some(name) = text.trim().strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(text)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors() {
        let text = " a = 1,x.io/b==2, c!= ,d in (2, 1),e notin(3), f, ! g";
        let expected = "a=1,x.io/b=2,c!=,d in (1,2),e notin (3),f,!g";
        assert_eq!(parse_selector(text).unwrap().to_string(), expected);
        for text in ["a=1,", "a b", "a in 1", "a in (1", "a>1", "=1", "a=b=c", "a: b", "!a=b"] {
            assert_eq!(parse_selector(text), None, "{text}");
        }
    }
}
