//! Which declaration a name stands for, within one file.

use super::Syntax;

/// The identifiers that a statement, clause or parameter list declares.
fn declared<'a>(node: Syntax<'a>) -> Vec<Syntax<'a>> {
    let left = |node: Syntax<'a>| node.field("left").map(Syntax::children).unwrap_or_default();
    let is_short = || {
        node.field("left")
            .is_some_and(|left| node.file.text[left.range().end..].trim_start().starts_with(":="))
    };
    match node.kind() {
        "short_var_declaration" | "range_clause" | "receive_statement" if is_short() => left(node),
        "for_clause" => node.field("initializer").map(declared).unwrap_or_default(),
        "var_declaration" | "var_spec_list" | "const_declaration" | "parameter_list" => {
            node.children().into_iter().flat_map(declared).collect()
        }
        "var_spec" | "const_spec" | "parameter_declaration" | "variadic_parameter_declaration" => {
            node.fields("name")
        }
        "expression_list"
            if node.parent().and_then(|switch| switch.field("alias")) == Some(node) =>
        {
            node.children()
        }
        _ => Vec::new(),
    }
}

/// The identifier that declares the variable `name`, if that is in the same file.
pub(crate) fn declaration(name: Syntax<'_>) -> Option<Syntax<'_>> {
    fn find<'a>(node: Syntax<'a>, name: Syntax<'a>) -> Option<Syntax<'a>> {
        declared(node).into_iter().find(|own| own.text() == name.text())
    }

    let mut found = None;
    for node in [name].into_iter().chain(name.ancestors()) {
        let Some(parent) = node.parent() else { break };
        if parent.is("source_file") {
            return found.or_else(|| parent.children().into_iter().find_map(|top| find(top, name)));
        }
        // `:=` reuses a variable of its own scope, and a function's body shares one with its parameters.
        let is_same_scope = !node.is("statement_list") && !node.is("block")
            || parent.is("block")
            || parent.field("parameters").is_some();
        if found.is_some() && !is_same_scope {
            break;
        }
        let own = find(node, name).filter(|own| *own == name);
        found = node.earlier().filter_map(|earlier| find(earlier, name)).last().or(found).or(own);
        let ends_scope = matches!(
            parent.kind(),
            "if_statement"
                | "for_statement"
                | "expression_switch_statement"
                | "type_switch_statement"
                | "func_literal"
                | "expression_case"
                | "type_case"
                | "default_case"
                | "communication_case"
        );
        if found.is_some() && (ends_scope || parent.field("parameters").is_some()) {
            break;
        }
    }
    found
}

/// Every use of the variable that `name` declares or stands for, but for its declaration.
pub(crate) fn references(name: Syntax<'_>) -> Vec<Syntax<'_>> {
    let origin = declaration(name);
    // The key of a struct literal is a field's name.
    let is_key = |node: Syntax<'_>| {
        node.parent().is_some_and(|element| {
            element.parent().and_then(|pair| pair.field("key")) == Some(element)
        })
    };
    let uses = name
        .top()
        .all("identifier")
        .filter(|node| node.text() == name.text() && Some(*node) != origin);
    uses.filter(|node| !is_key(*node) && declaration(*node) == origin).collect()
}

#[cfg(test)]
mod tests {
    use super::references;
    use crate::go::File;

    /// In each body, the uses of the parameter are those before `/**/`.
    #[test]
    fn a_shadowed_name_is_another_variable() {
        for body in [
            "f(x/**/); x/**/, y := g(x/**/); f(x/**/, y)",
            "if x := f(x/**/); x { f(x) } else { f(x) }; f(x/**/)",
            "{ f(x/**/); x := 1; x, y := 2, 3; f(x) }; f(x/**/)",
            "for _, x := range x/**/ { f(x) }; for x := 0; x < 1; x++ { f(x) }; for _, x/**/ = range y { f(x/**/) }",
            "f(func(x int) { f(x) }, func() { f(x/**/); var x int; f(x) }, x/**/)",
            "switch x := y.(type) { case int: f(x) }; switch { case true: x := 1; f(x); default: f(x/**/) }",
            "select { case x := <-c: f(x); case <-d: f(x/**/) }",
            "f(T{x: x/**/}, y.x)",
        ] {
            let text = format!("package p\nvar x int\nfunc f(x int) {{ {body} }}\n");
            let file = File::parse("f.go", &text).unwrap();
            file.check_syntax().unwrap();
            let parameter =
                file.root().all("parameter_declaration").next().unwrap().field("name").unwrap();
            let found: Vec<_> = references(parameter).iter().map(|node| node.range().end).collect();
            assert_eq!(
                found,
                text.match_indices("/**/").map(|(at, _)| at).collect::<Vec<_>>(),
                "{body}"
            );
        }
    }
}
