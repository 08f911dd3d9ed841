//! A plugin that follows its file.

use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use e2e::{Run, Sandbox, eventually, example, library};
use fixtures::edition::{Edition, renumbered};
use plugin_core::Level;
use plugin_registry::{Builder, Home, Reloading};

use crate::external;

/// One delivery of the plugin, in a sandbox.
struct Subject {
    sandbox: Sandbox,
    name: &'static str,
    build: Vec<u8>,
    warnings: Arc<Mutex<Vec<String>>>,
}

fn subjects() -> [Subject; 2] {
    [("libedition.so", library("edition")), ("myapp-edition", example("edition_executable"))].map(
        |(name, file)| Subject {
            sandbox: Sandbox::new(),
            name,
            build: fs::read(file).unwrap(),
            warnings: Arc::default(),
        },
    )
}

impl Subject {
    /// Puts a build in a folder, by renaming.
    fn put(&self, folder: &str, number: u32) {
        let new =
            self.sandbox.chmod(self.sandbox.write("new", renumbered(&self.build, number)), 0o755);
        fs::rename(new, self.sandbox.place(format!("{folder}/{}", self.name))).unwrap();
    }

    fn follow(&self, builder: Builder) -> Reloading<dyn Edition> {
        let warnings = Arc::clone(&self.warnings);
        let builder = builder.log(move |_, level, text| {
            warnings.lock().unwrap().extend((level == Level::Warn).then(|| text.into()))
        });
        // A fork in another test may hold the new file open for a moment.
        let mut first = None;
        eventually("it loads", || first.insert(builder.reloading("edition")).is_ok());
        first.unwrap().unwrap()
    }

    fn follow_folders(&self) -> Reloading<dyn Edition> {
        self.follow(external().dir(self.sandbox.path("first")).dir(self.sandbox.path("second")))
    }

    #[track_caller]
    fn await_warning(&self, words: &str) {
        eventually(words, || {
            self.warnings.lock().unwrap().drain(..).any(|text| text.contains(words))
        });
    }
}

#[track_caller]
fn await_number(edition: &Reloading<dyn Edition>, number: u32) {
    eventually("the new build runs", || edition.current().number().unwrap() == number);
}

#[test]
fn a_rebuild_is_picked_up_while_other_threads_call() {
    for subject in subjects() {
        subject.put("first", 1);
        let (edition, is_done) = (subject.follow_folders(), AtomicBool::new(false));
        subject.sandbox.sh("mkfifo pipe");
        let pipe = subject.sandbox.path("pipe");
        thread::scope(|scope| {
            let in_flight = scope.spawn(|| edition.current().number_after(pipe.to_str().unwrap()));
            let writer = File::create(&pipe).unwrap();
            scope.spawn(|| {
                let mut last = 0;
                while !is_done.load(Ordering::SeqCst) {
                    let number = edition.current().number().unwrap();
                    assert!(number >= std::mem::replace(&mut last, number));
                    thread::yield_now();
                }
            });
            for number in 2..5 {
                subject.put("first", number);
                await_number(&edition, number);
            }
            is_done.store(true, Ordering::SeqCst);
            drop(writer);
            assert_eq!(in_flight.join().unwrap().unwrap(), 1);
        });
        assert_eq!((edition.refresh().unwrap(), edition.reloads()), (false, 3));
    }
}

#[test]
fn a_file_that_is_written_in_place_is_loaded_once_it_is_whole() {
    for subject in subjects() {
        subject.put("first", 1);
        subject.put("second", 9);
        let (edition, new) = (subject.follow_folders(), renumbered(&subject.build, 2));
        let mut file = File::create(subject.sandbox.path("first").join(subject.name)).unwrap();
        for part in new.chunks(new.len() / 2 + 1) {
            // The plugin that it shadows must not take over meanwhile.
            assert!(edition.refresh().is_err());
            assert_eq!(edition.current().number().unwrap(), 1);
            file.write_all(part).unwrap();
        }
        if cfg!(target_os = "linux") {
            subject.await_warning("is still being written");
            assert_eq!(edition.current().number().unwrap(), 1);
        }
        drop(file);
        await_number(&edition, 2);
    }
}

#[test]
fn the_old_code_goes_on_past_a_broken_or_missing_file() {
    for subject in subjects() {
        subject.put("second", 1);
        let (edition, file) =
            (subject.follow_folders(), subject.sandbox.path("second").join(subject.name));
        fs::write(&file, "rubbish").unwrap();
        subject.await_warning(subject.name);
        fs::remove_file(&file).unwrap();
        subject.await_warning("no plugin fits");
        assert_eq!(edition.current().number().unwrap(), 1);
        // This folder ranks higher, and did not exist at the start.
        subject.put("first", 2);
        await_number(&edition, 2);
    }
}

#[test]
fn an_upgrade_and_a_rollback_are_picked_up() {
    for subject in subjects() {
        let sandbox = &subject.sandbox;
        let publish = |number| {
            subject.put("built", number);
            sandbox
                .myapp(&format!("plugin index publish index built/{} --summary x", subject.name))
                .ok();
        };
        publish(1);
        sandbox.myapp("plugin index add main index").ok();
        sandbox.myapp("plugin add edition").ok();
        let edition =
            subject.follow(external().home(Home::at(sandbox.path("home/myapp"))).user_plugins());
        publish(2);
        sandbox.myapp("plugin upgrade").ok();
        await_number(&edition, 2);
        sandbox.myapp("plugin rollback edition").ok();
        await_number(&edition, 1);
    }
}

#[test]
fn a_private_copy_finds_the_library_beside_its_original() {
    let sandbox = Sandbox::new();
    sandbox.c_library("libhelper.so", None, &["-DDEFINES_HELPER", "-DNO_ENTRY"]);
    let search = format!("-L{}", sandbox.path("").display());
    let flags = ["-DCALLS_HELPER", &search, "-lhelper", "-Wl,-rpath,$ORIGIN"];
    let file = sandbox.c_library("libuser.so", Some(crate::manifest("user")), &flags);
    let probe = external().file(file).reloading::<dyn fixtures::probe::Probe>("user").unwrap();
    assert_eq!(probe.current().count().unwrap(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_thousand_reloads_of_a_process_leak_nothing() {
    let sandbox = Sandbox::new();
    let (file, temp) =
        (sandbox.copy(example("edition_executable"), "dir/edition"), sandbox.place("temp/_"));
    let mut driver = sandbox.command(example("driver"));
    let ran =
        driver.env("TMPDIR", temp.parent().unwrap()).arg("reload").arg(file).arg("1000").run().ok();
    // They are the plugin and its guard.
    ran.prints("leaked [0, 0], with 2 children");
    eventually("no copy is left", || sandbox.tree("temp").is_empty());
}
