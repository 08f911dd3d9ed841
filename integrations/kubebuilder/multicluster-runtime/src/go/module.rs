//! `go.mod`, edited a line at a time.

/// The lines of a `go.mod`, each with its line ending.
pub(crate) struct Module(Vec<String>);

/// A line's words, without its comment or quotes.
fn words(line: &str) -> Vec<&str> {
    let code = line.trim_start_matches('\u{feff}').split("//").next().unwrap_or_default();
    code.split_whitespace().map(|word| word.trim_matches('"')).collect()
}

/// Enough of the order of versions to tell whether one is older.
fn numbers(version: &str) -> Vec<u64> {
    version.trim_start_matches('v').split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

impl Module {
    pub(crate) fn parse(text: &str) -> Self {
        Self(text.split_inclusive('\n').map(Into::into).collect())
    }

    pub(crate) fn text(&self) -> String {
        self.0.concat()
    }

    /// The line and words of each directive of this kind, whether alone or in a block.
    fn directives(&self, verb: &str) -> Vec<(usize, Vec<&str>)> {
        let (mut block, mut found) = (None, Vec::new());
        for (at, line) in self.0.iter().enumerate() {
            match (block, &words(line)[..]) {
                (None, [opened, "("]) => block = Some(*opened),
                (None, [opened]) if opened.ends_with('(') => block = opened.strip_suffix('('),
                (Some(_), [")"]) => block = None,
                (Some(own), rest @ [_, ..]) if own == verb => found.push((at, rest.to_vec())),
                (None, [own, rest @ ..]) if *own == verb => found.push((at, rest.to_vec())),
                _ => {}
            }
        }
        found
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.directives("module").first()?.1.first().copied()
    }

    fn requirement(&self, module: &str) -> Option<(usize, &str)> {
        let mut all = self.directives("require").into_iter();
        all.find_map(|(at, words)| Some((at, *words.get(1)?)).filter(|_| words[0] == module))
    }

    pub(crate) fn version_of(&self, module: &str) -> Option<&str> {
        self.requirement(module).map(|(_, version)| version)
    }

    fn set(&mut self, at: usize, old: &str, new: &str) {
        let line = &mut self.0[at];
        let code = line.find("//").unwrap_or(line.len());
        if let Some(start) = line[..code].rfind(old) {
            line.replace_range(start..start + old.len(), new);
        }
    }

    pub(crate) fn raise_go(&mut self, version: &str) {
        let line = self
            .directives("go")
            .first()
            .and_then(|(at, words)| Some((*at, words.first()?.to_string())));
        if let Some((at, old)) = line.filter(|(_, old)| numbers(old) < numbers(version)) {
            self.set(at, &old, version);
        }
    }

    /// Requires `version` or, if the file has it, a later one.
    pub(crate) fn require(&mut self, module: &str, version: &str) {
        if let Some((at, old)) = self.requirement(module).map(|(at, old)| (at, old.to_owned())) {
            return if numbers(&old) < numbers(version) {
                self.set(at, &old, version)
            };
        }
        let end =
            if self.0.first().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        let required = self.directives("require");
        let direct: Vec<_> =
            required.iter().filter(|(at, _)| !self.0[*at].contains("// indirect")).collect();
        let before = direct
            .iter()
            .rfind(|(_, words)| words.first() < Some(&module))
            .map(|(at, _)| (*at, at + 1));
        let (like, at) = before
            .or(direct.first().map(|(at, _)| (*at, *at)))
            .unwrap_or((usize::MAX, self.0.len()));
        let is_in_block =
            self.0.get(like).is_some_and(|line| words(line).first() != Some(&"require"));
        if let Some(last) = self.0.last_mut().filter(|last| !last.ends_with('\n')) {
            *last += end;
        }
        let start = if is_in_block { "\t".into() } else { format!("{end}require ") };
        self.0.insert(at, format!("{start}{module} {version}{end}"));
    }

    /// Lowers a requirement whose minor version is past that of `version`, and says whether it did.
    pub(crate) fn hold(&mut self, module: &str, version: &str) -> bool {
        let is_past = |old: &str| numbers(old).iter().take(2).gt(numbers(version).iter().take(2));
        let past = self
            .requirement(module)
            .filter(|(_, old)| is_past(old))
            .map(|(at, old)| (at, old.to_owned()));
        past.map(|(at, old)| self.set(at, &old, version)).is_some()
    }

    pub(crate) fn unrequire(&mut self, module: &str) {
        if let Some((at, _)) = self.requirement(module) {
            self.0.remove(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Module;

    #[test]
    fn edits_keep_the_rest() {
        let edit = |text: &str| {
            let mut module = Module::parse(text);
            assert_eq!(module.name(), Some("m"));
            module.raise_go("1.26.3");
            module.require("b.io/b", "v0.10.0");
            module.hold("c.io/c", "v0.24.1");
            module.text()
        };
        assert_eq!(
            edit(
                "module m\r\ngo 1.26 // go 1.26\r\nrequire (\r\n\ta.io/a v1.0.0 // why\r\n\tc.io/c v0.25.0\r\n)\r\nreplace b.io/b v1 => ../b"
            ),
            "module m\r\ngo 1.26.3 // go 1.26\r\nrequire (\r\n\ta.io/a v1.0.0 // why\r\n\tb.io/b v0.10.0\r\n\tc.io/c v0.24.1\r\n)\r\nreplace b.io/b v1 => ../b\r\n"
        );
        assert_eq!(
            edit("module \"m\"\ngo 1.27.0"),
            "module \"m\"\ngo 1.27.0\n\nrequire b.io/b v0.10.0\n"
        );
        let newer = "module m\nrequire b.io/b v0.11.0\nrequire c.io/c v0.24.9\n";
        assert_eq!(edit(newer), newer);
        assert_eq!(edit("module m\nrequire b.io/b v0.9.0\n"), "module m\nrequire b.io/b v0.10.0\n");
    }
}
