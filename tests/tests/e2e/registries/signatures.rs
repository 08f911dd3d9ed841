//! Signatures in indexes and beside files, against the real minisign.

use e2e::{Ran, Run, Sandbox, binary};

use super::{in_project, key, release, with_tools};

fn publish(sandbox: &Sandbox, version: &str, flags: &str) -> Ran {
    release(sandbox, "index publish index", version, flags)
}

fn with_index(flags: &str) -> Sandbox {
    let sandbox = with_tools();
    publish(&sandbox, "1.0.0", flags).ok();
    sandbox.myapp("plugin index add team index").ok();
    sandbox
}

#[test]
#[ignore = "needs minisign and oras"]
fn minisign_verifies_what_we_sign_and_we_verify_what_it_signs() {
    let sandbox = with_index("--sign a.key");
    sandbox
        .sh("minisign -V -p a.pub -m index/archives/hello_1.0.0.tar.gz")
        .prints("name=hello version=1.0.0 platform=!windows/*");

    publish(&sandbox, "2.0.0", "").ok();
    let sign = |comment: &str| {
        sandbox.sh(&format!("minisign -S -s b.key -m index/archives/hello_2.0.0.tar.gz {comment}"))
    };
    for (comment, cause) in [
        ("", "does not say what was signed"),
        ("-t 'name=other version=2.0.0 platform=*/*'", "is for another name"),
        ("-t 'name=hello version=1.0.0 platform=*/*'", "is for another version"),
        ("-t 'name=hello version=2.0.0 platform=windows/amd64'", "is for another platform"),
    ] {
        sign(comment);
        sandbox.assert_refused("add hello --key b.pub --yes --force", 1, cause);
    }
    sign("-t 'name=hello version=2.0.0 platform=*/*'");
    sandbox.sh("cp index/archives/hello_2.0.0.tar.gz.minisig good; sed -i 's/platform=/platform=x|/' index/archives/hello_2*.minisig");
    sandbox.assert_refused("add hello --key b.pub", 1, "its signature does not fit it");
    sandbox.sh("cp good index/archives/hello_2.0.0.tar.gz.minisig");
    sandbox.myapp(&format!("plugin add hello --key {}", key(&sandbox, "b"))).ok();
}

#[test]
#[ignore = "needs minisign and oras"]
fn a_file_is_verified_before_it_is_unpacked() {
    let sandbox = with_tools();
    sandbox.script("myapp-hello", "echo hello");
    sandbox.write("broken.tar.gz", b"\x1f\x8bbroken");
    sandbox.myapp("plugin add ./myapp-hello").ok();
    sandbox.sh("minisign -S -s a.key -m myapp-hello; cp myapp-hello.minisig broken.tar.gz.minisig");
    sandbox.assert_refused("add ./broken.tar.gz --key a.pub", 1, "its signature does not fit it");
    sandbox.script("folder/myapp-other", "echo other");
    sandbox.assert_refused("add ./folder --key a.pub", 1, "it has no signature");
    sandbox.myapp("plugin add ./myapp-hello --key a.pub").ok();
    sandbox.myapp("plugin describe hello").ok().prints("(required)");
    sandbox.script("myapp-hello", "echo changed");
    sandbox.assert_refused("add ./myapp-hello", 1, "its signature does not fit it");
    sandbox.sh("rm myapp-hello.minisig");
    sandbox.assert_refused(
        "add ./myapp-hello --force",
        1,
        "it has no signature, but the installed one was signed by",
    );
}

#[test]
#[ignore = "needs minisign and oras"]
fn a_password_comes_from_the_environment_or_the_terminal() {
    let sandbox = with_tools();
    sandbox.sh("printf 'pw\\npw\\n' | minisign -G -p c.pub -s c.key");
    publish(&sandbox, "1.0.0", "--sign c.key")
        .exits(1)
        .says("c.key: it has a password")
        .says("PLUGCTL_KEY_PASSWORD");
    publish(&sandbox, "1.0.0", "--sign c.pub").exits(1).says("c.pub: it is a public key");
    sandbox
        .myapp("plugin add hello --key c.key")
        .exits(2)
        .says("c.key: it is not a minisign public key");
    let line =
        "plugin index publish index myapp-hello --package @1.0.0 --summary Greets --sign c.key";
    let with = |password| {
        sandbox
            .command(binary("myapp"))
            .env("PLUGCTL_KEY_PASSWORD", password)
            .args(line.split(' '))
            .run()
    };
    with("other").exits(1).says("wrong password");
    assert!(!sandbox.path("index").exists());
    with("pw").ok();
    sandbox.sh("rm -r index");
    sandbox.on_terminal("pw", "myapp", line).ok().prints("Password for c.key").prints("published");
}

#[test]
#[ignore = "needs minisign and oras"]
fn an_index_with_two_keys_lets_its_publisher_change_theirs() {
    let sandbox = with_index("");
    let list = "home/myapp/plugin-store/indexes.json";
    sandbox.myapp("plugin index add team index --key a.pub").ok();
    assert!(sandbox.read(list).contains("\"format\": 2"));
    sandbox.assert_refused(
        "add hello --yes --force",
        1,
        "it has no signature, but the index `team` requires",
    );
    publish(&sandbox, "1.0.0", "--sign a.key").ok().prints("published");
    publish(&sandbox, "1.0.0", "--sign a.key").ok().prints("is already in");
    publish(&sandbox, "1.0.0", "--sign b.key").exits(1).says("is signed by");
    sandbox.myapp("plugin add hello").ok();

    publish(&sandbox, "1.1.0", "--sign b.key").ok();
    sandbox.assert_refused("upgrade", 1, "it has another signer");
    sandbox.assert_refused("upgrade hello --key b.pub", 1, "the index `team` requires");
    sandbox.myapp("plugin index add team index --key a.pub --key b.pub").ok();
    sandbox.myapp("plugin index list").ok().prints(&key(&sandbox, "b"));
    sandbox.myapp("plugin upgrade").ok();
    sandbox
        .myapp("plugin describe hello")
        .ok()
        .prints(&format!("{} (required)", key(&sandbox, "b")));

    // A key that the user names for one package outlasts those of its index.
    sandbox.myapp("plugin add hello --key b.pub").ok();
    publish(&sandbox, "1.2.0", "--sign a.key").ok();
    sandbox.assert_refused("upgrade", 1, "version 1.1.0 was signed by");
    sandbox.myapp("plugin index remove team").ok();
    assert!(sandbox.read(list).contains("\"format\": 1"));
}

#[test]
#[ignore = "needs minisign and oras"]
fn a_lock_gets_a_signer_only_once_a_key_is_named() {
    let sandbox = with_index("--sign a.key");
    sandbox.script("myapp-other", "echo other");
    sandbox.myapp("plugin index publish index myapp-other --package @1.0.0 --summary Other").ok();
    in_project(&sandbox, "plugin add --project hello other").ok();
    let lock = || sandbox.read("project/plugins.lock");
    assert!(lock().contains("version = 1\n") && !lock().contains("signer"));
    in_project(&sandbox, "plugin add --project hello --key ../b.pub")
        .exits(1)
        .says("another signer");
    in_project(&sandbox, "plugin add --project hello --key ../a.pub").ok();
    assert!(lock().contains("version = 2\n") && lock().contains(&key(&sandbox, "a")));

    // A teammate has only the lock to go by.
    publish(&sandbox, "1.1.0", "--sign b.key").ok();
    sandbox.sh("rm -r home/myapp/plugin-store/p*s");
    let before = lock();
    in_project(&sandbox, "plugin upgrade --project --yes")
        .exits(1)
        .says("but the project's lock requires")
        .says("`upgrade --project hello --key KEY`");
    assert_eq!(lock(), before);
    in_project(&sandbox, "plugin upgrade --project hello --key ../b.pub").ok();
    assert!(lock().contains(&key(&sandbox, "b")));
    sandbox.write("project/plugins.lock", before);
    in_project(&sandbox, "plugin sync --locked").ok();
    in_project(&sandbox, "hello").ok().prints("hello 1.0.0");
}

#[test]
#[ignore = "needs minisign and oras"]
fn a_host_requires_a_key_for_its_default_index() {
    let sandbox = with_index("--sign a.key");
    let builder = plugin_registry::Registry::builder("host")
        .home(plugin_registry::Home::at(sandbox.path("own")))
        .user_plugins();
    let add = |name: &str| {
        let installer = plugin_install::Installer::new(&builder)
            .unwrap()
            .with_default_index(sandbox.path("index").to_str().unwrap());
        installer
            .with_default_index_key(key(&sandbox, name).parse().unwrap())
            .add(&plugin_install::PackageSource::parse("hello", None).unwrap())
    };
    assert_eq!(add("b").unwrap_err().code(), Some(plugin_install::code::SIGNATURE));
    assert!(add("a").unwrap().package().signer().unwrap().is_required());
}
