//! Which proxy a download takes. Every server and proxy is on loopback.

use std::process::Command;

use e2e::{Answer, Run, Sandbox, Server, Socks, binary, sha256};

use crate::downloads::SCRIPT;

/// A URL's scheme, the variables, and the route: direct, `GET` or `CONNECT` at the web proxy, or SOCKS.
const ROUTES: [(&str, &str, &str); 15] = [
    ("http", "http_proxy=WEB", "GET"),
    ("http", "ALL_PROXY=WEB", "GET"),
    ("http", "HTTP_PROXY=WEB", "direct"),
    ("http", "https_proxy=WEB", "direct"),
    ("http", "http_proxy=;all_proxy=socks5://SOCKS", "socks"),
    ("https", "HTTPS_PROXY=WEB", "CONNECT"),
    ("https", "http_proxy=WEB", "direct"),
    ("https", "https_proxy=WEB;all_proxy=socks5://SOCKS", "CONNECT"),
    ("https", "https_proxy=socks5h://SOCKS;HTTPS_PROXY=WEB", "socks"),
    ("http", "http_proxy=WEB;no_proxy=127.0.0.1", "direct"),
    ("http", "http_proxy=WEB;NO_PROXY=localhost, 127.0.0.1,", "direct"),
    ("http", "http_proxy=WEB;no_proxy=127.0.0.0/8", "direct"),
    ("http", "http_proxy=WEB;no_proxy=*", "direct"),
    ("http", "http_proxy=WEB;no_proxy=10.0.0.0/8,0.0.1", "GET"),
    ("http", "http_proxy=WEB;no_proxy=other;NO_PROXY=127.0.0.1", "GET"),
];

fn add(sandbox: &Sandbox, url: &str) -> Command {
    let mut myapp = sandbox.command(binary("myapp"));
    myapp.env("PLUGCTL_TIMEOUT", "1").args(["plugin", "add", url, "--sha256", &sha256(SCRIPT)]);
    myapp
}

/// The origin has no TLS, so only the route of an `https` URL is checked.
fn assert_routes(client: impl Fn(&Sandbox, &str) -> Command) {
    for (scheme, variables, expected) in ROUTES {
        let (origin, web, socks) = (Server::start(), Server::start(), Socks::start());
        let url = origin.serve("/myapp-x", [Answer::Body(SCRIPT.into())]).replace("http", scheme);
        web.serve(&url, [Answer::Body(SCRIPT.into())]);
        let variables =
            variables.replace("WEB", &web.serve("", [])).replace("SOCKS", &socks.address());
        let sandbox = Sandbox::new();
        let ran = client(&sandbox, &url)
            .envs(variables.split(';').filter_map(|it| it.split_once('=')))
            .run();
        let requests = web.requests();
        let by_web = requests.first().and_then(|line| line.split(' ').next());
        let route = by_web.or(socks.seen().first().map(|_| "socks")).unwrap_or("direct");
        assert_eq!((route, ran.code == Some(0)), (expected, scheme == "http"), "{ran:?}");
    }
}

#[test]
fn each_variable_serves_its_own_scheme() {
    assert_routes(add);
}

#[test]
#[ignore = "needs curl"]
fn curl_takes_the_same_routes() {
    assert_routes(|sandbox, url| {
        let mut curl = sandbox.command("curl");
        curl.args(["-sf", "--max-time", "2", url]);
        curl
    });
}

#[test]
fn each_hop_of_a_redirect_has_its_own_route() {
    let (origin, proxy) = (Server::start(), Server::start());
    let real = origin.serve("/real", [Answer::Body(SCRIPT.into())]);
    proxy.serve("http://files.test/myapp-x?v=1", [Answer::Redirect(real)]);
    let variables = [
        ("http_proxy", &*proxy.serve("", []).replace("//", "//me:p%40w@")),
        ("no_proxy", "127.0.0.1"),
    ];
    add(&Sandbox::new(), "http://files.test/myapp-x?v=1").envs(variables).run().ok();
    assert_eq!(proxy.header("host"), ["files.test"]);
    assert_eq!(proxy.header("proxy-authorization"), ["Basic bWU6cEB3"]);
    assert_eq!((origin.requests().len(), origin.header("proxy-authorization").len()), (1, 0));
}

#[test]
fn socks_gets_its_password_and_the_hosts_name() {
    let (origin, socks) = (Server::start(), Socks::start());
    let url =
        origin.serve("/myapp-x", [Answer::Body(SCRIPT.into())]).replace("127.0.0.1", "files.test");
    let proxy = format!("socks5h://me:pw@{}", socks.address());
    add(&Sandbox::new(), &url).env("ALL_PROXY", proxy).run().ok();
    assert_eq!(socks.seen(), ["me:pw@files.test"]);
}

#[test]
fn a_proxy_that_fails_is_named_and_never_passed_over() {
    let (origin, proxy) = (Server::start(), Server::start());
    let url = origin.serve("/myapp-x", [Answer::Body(SCRIPT.into())]);
    proxy.serve(&url, [Answer::Status(407)]);
    let web = proxy.serve("", []).replace("//", "//me:s3cret@");
    for (value, cause) in [
        (&*web, "the proxy answered 407"),
        (&web.replace("http", "socks5"), "through the SOCKS5 proxy 127.0.0.1"),
        (&web.replace("http", "gopher"), "$http_proxy is no proxy's URL"),
        ("http://me:s3cret@127.0.0.1:port", "$http_proxy is no proxy's URL"),
    ] {
        let ran = add(&Sandbox::new(), &url).env("http_proxy", value).run().exits(1).says(cause);
        assert!(!ran.stderr.contains("s3cret") && origin.requests().is_empty(), "{ran:?}");
    }
}
