//! `schema`, `new` and `test`.

mod new;
mod schema;
mod test;

use plugin_registry::{Builder, InterfaceSpec};

use crate::args::author::AuthorAction;
use crate::failure::{Exit, Failure, Outcome};
use crate::session::Session;

pub(super) fn run(session: &Session<'_>, action: AuthorAction) -> Outcome {
    match action {
        AuthorAction::Schema { interface, check, lang } => {
            schema::run(session, interface.as_deref(), check.as_deref(), lang)
        }
        AuthorAction::New { folder, lang, interface_crate } => {
            new::run(session, &folder, lang, interface_crate.as_deref())
        }
        AuthorAction::Test { path, config } => test::run(session, &path, config.as_deref()),
    }
}

/// The host's builder, with the interfaces that are known of it.
fn builder(session: &Session<'_>, to: &str) -> Outcome<Builder> {
    let builder = session.target.folders.as_ref().ok_or_else(|| session.target.has_none(to))?;
    Ok(crate::backend::with_recorded_interfaces(builder))
}

/// The interface of this kind, or else that of `--kind`, or else the host's only one.
fn interface(session: &Session<'_>, kind: Option<&str>) -> Outcome<InterfaceSpec> {
    let (settings, host) = (builder(session, "write")?.host_settings(), session.target.name());
    let mut kinds: Vec<_> = settings.interfaces().iter().map(InterfaceSpec::kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let known = format!("it has: {}", kinds.join(", "));
    let kind = match (kind.or(session.options.kind.as_deref()), &kinds[..]) {
        (_, []) => {
            let failure =
                Failure::new(Exit::NoMatch, format_args!("{host} has declared no interface"));
            return Err(failure.help("a host declares each with `Builder::interface`"));
        }
        (Some(kind), _) | (None, &[kind]) => kind,
        (None, _) => {
            return Err(Failure::usage(format_args!(
                "{host} has several interfaces, so name one with --kind"
            ))
            .help(known));
        }
    };
    let named = settings.interfaces().iter().filter(|it| it.kind().eq_ignore_ascii_case(kind));
    let newest = named.max_by_key(|it| (it.kind() == kind, it.version())).cloned();
    newest.ok_or_else(|| {
        Failure::new(Exit::NoMatch, format_args!("{host} has no interface `{kind}`")).help(known)
    })
}
