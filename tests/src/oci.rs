//! A real OCI registry on loopback, and a token server for it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Child;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::{Sandbox, eventually};

/// How a registry knows its one user, `me`, whose password is `secret`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Auth {
    /// Anyone may do anything.
    None,
    /// A password with each request.
    Basic,
    /// A token for each scope, from another server.
    Bearer,
}

/// A running `docker-registry`. It ends when this is dropped.
#[derive(Debug)]
pub struct OciRegistry {
    /// Its address and port.
    pub host: String,
    folder: Arc<Sandbox>,
    process: Child,
}

impl OciRegistry {
    /// Starts an empty one.
    pub fn start(auth: Auth) -> Self {
        let folder = Arc::new(Sandbox::new());
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": folder.path("data")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if auth == Auth::Basic {
            folder.sh(r#"perl -e 'print "me:", crypt("secret", q($2b$04$abcdefghijklmnopqrstuu)), "\n"' >htpasswd"#);
            config["auth"] =
                json!({"htpasswd": {"realm": "tests", "path": folder.path("htpasswd")}});
        } else if auth == Auth::Bearer {
            folder.sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tokens -keyout key.pem -out cert.pem");
            let (listener, keys) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(&folder));
            let realm = format!("http://{}/token", listener.local_addr().unwrap());
            config["auth"] = json!({"token": {"realm": realm, "service": "tests", "issuer": "tokens", "rootcertbundle": folder.path("cert.pem")}});
            std::thread::spawn(move || {
                listener.incoming().flatten().for_each(|stream| _ = give_token(&stream, &keys))
            });
        }
        let (config, log) = (
            folder.write("config.yml", config.to_string()),
            File::create(folder.path("log")).unwrap(),
        );
        let process = folder
            .command("docker-registry")
            .arg("serve")
            .arg(config)
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let host = || {
            Some(folder.read("log").split_once("listening on ")?.1.split_once('"')?.0.to_owned())
        };
        eventually("the registry listens", || host().is_some());
        Self { host: host().unwrap(), folder, process }
    }

    /// The file that holds a blob or a manifest.
    pub fn blob(&self, sha256: &str) -> PathBuf {
        self.folder
            .path(format!("data/docker/registry/v2/blobs/sha256/{}/{sha256}/data", &sha256[..2]))
    }
}

impl Drop for OciRegistry {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// The user gets the access that they ask for, and anyone else a token that gives none.
fn give_token(mut stream: &TcpStream, keys: &Sandbox) -> io::Result<()> {
    let head: Vec<_> = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let given = head.iter().find_map(|line| line.split_once(": Basic ")).map(|(_, login)| login);
    if given.is_some_and(|login| login != BASE64_STANDARD.encode("me:secret")) {
        return write!(stream, "HTTP/1.1 401 X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    }
    let scopes = head
        .iter()
        .take(1)
        .flat_map(|line| line.split(['?', '&', ' ']))
        .filter_map(|word| word.strip_prefix("scope="));
    let access = |scope: &str| {
        let scope = percent_encoding::percent_decode_str(scope).decode_utf8_lossy();
        let [kind, name, actions] = scope.split(':').collect::<Vec<_>>()[..] else { return None };
        given.map(|_| json!({"type": kind, "name": name, "actions": actions.split(',').collect::<Vec<_>>()}))
    };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let certificate: String =
        keys.read("cert.pem").lines().filter(|line| !line.starts_with('-')).collect();
    let parts = [
        json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]}),
        json!({"iss": "tokens", "sub": "me", "aud": "tests", "nbf": now, "iat": now, "exp": now + 300, "access": scopes.filter_map(access).collect::<Vec<_>>()}),
    ];
    let signed = parts.map(|part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    keys.write("signed", &signed);
    keys.sh("openssl dgst -sha256 -sign key.pem -out signature signed");
    let body = json!({"token": format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(std::fs::read(keys.path("signature"))?))}).to_string();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}
