//! Links objects, and runs them with and without a collection at every allocation.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use libloading::Library;
use xlower_driver::{CompileOptions, OptLevel, Verified, compile};
use xlower_ir::{Address, Body, InstData, Level, Linkage, Loc, Module, Opcode};
use xlower_runtime::{Helper, Helpers};

use super::process::Ending;
use crate::command::{command, run};
use crate::experiment::{define_function, entry_signature};
use crate::scratch::Scratch;
use crate::target::{self, c_compiler, is_emulated, target};

pub const LEVELS: [OptLevel; 3] = [OptLevel::O0, OptLevel::O1, OptLevel::O2];
const STRESS: &str = "XLOWER_GC_STRESS";

pub fn object_name(level: OptLevel) -> String {
    format!("module-{level:?}.o")
}

fn entry_name(seed: u64) -> String {
    format!("main{seed}")
}

/// Exports `main` by a name that no other seed has.
pub fn prepare_to_share(mut module: Module, seed: u64) -> Module {
    let main = module.lookup("main").expect("a program has a `main`");
    module.symbol_mut(main).linkage = Linkage::Local;
    let entry = module.declare(&entry_name(seed), module.symbol(main).kind, Loc::default());
    module.symbol_mut(entry).body = Body::Alias { target: main, offset: 0 };
    module
}

/// The objects that programs are linked with.
pub struct Linker<'a> {
    scratch: &'a Scratch,
    clobber: PathBuf,
    runtime: PathBuf,
    /// For a library that this process cannot load.
    launcher: Option<PathBuf>,
}

/// Programs that have been linked together.
pub enum Shared {
    Loaded(Library),
    Launched { launcher: PathBuf, library: PathBuf },
}

impl<'a> Linker<'a> {
    pub fn new(scratch: &'a Scratch) -> Result<Linker<'a>> {
        let clobber = scratch.compile_c("cc", "clobber.c", include_str!("../Inputs/clobber.c"))?;
        let launcher = is_emulated().then(|| scratch.path("launch"));
        if let Some(launcher) = &launcher {
            let source = scratch.write("launch.c", include_str!("../Inputs/launch.c"))?;
            run(command!(c_compiler(), source, "-o", launcher))?;
        }
        Ok(Linker { scratch, clobber, launcher, runtime: scratch.write("runtime.o", whole_runtime()?)? })
    }

    /// Of an object that has its own `main` and runtime.
    pub fn executable(&self, object: &Path) -> Result<Runnable<'static>> {
        let program = object.with_extension("");
        run(command!(c_compiler(), "-Wl,--fatal-warnings", object, self.clobber, "-o", program))?;
        Ok(Runnable::Executable(program))
    }

    /// Of objects that were prepared to share. The name must be new, or the loader would keep the old one.
    pub fn library(&self, name: &str, objects: &[PathBuf]) -> Result<Shared> {
        let path = self.scratch.path(&format!("{name}.so"));
        let flags = ["-shared", "-Wl,--fatal-warnings,--no-undefined,-Bsymbolic,-z,now"];
        run(command!(c_compiler(), self.clobber, self.runtime, "-o", path; objects; flags))?;
        match self.launcher.clone() {
            Some(launcher) => Ok(Shared::Launched { launcher, library: path }),
            None => load(&path).map(Shared::Loaded),
        }
    }
}

#[allow(unsafe_code)]
pub fn load(library: &Path) -> Result<Library> {
    // SAFETY: no generated program has a constructor or a destructor, and the C library's are harmless.
    Ok(unsafe { Library::new(library) }?)
}

/// The object of a module that refers to every part of the runtime.
fn whole_runtime() -> Result<Vec<u8>> {
    let mut module = Module::new(Level::Lir);
    let helpers = Helpers::declare(&mut module);
    define_function(&mut module, "refer_to_all", &entry_signature(), |_, mut builder, params| {
        for (offset, &helper) in (0..).step_by(8).zip(Helper::ALL) {
            let address = builder.address(helpers.symbol(helper));
            builder.store(Address::new(params[0], offset), address);
        }
        builder.inst(InstData::untyped(Opcode::Return), &[]);
    });
    let mut object = Vec::new();
    compile(Verified::unchecked(module), &CompileOptions { target: target(), ..CompileOptions::default() })?
        .write_object(&mut object)?;
    Ok(object)
}

pub enum Runnable<'a> {
    Executable(PathBuf),
    Entry { library: &'a Shared, seed: u64 },
}

impl Runnable<'_> {
    /// Gives the number of runs.
    pub fn check(&self, expected: &Ending, level: Level) -> Result<u64> {
        // Generated LIR has no heap.
        let settings = if level == Level::Lir { &["0"][..] } else { &["0", "1"] };
        for stress in settings {
            expected.require(&self.run(stress)?).with_context(|| format!("with {STRESS}={stress}"))?;
        }
        Ok(settings.len() as u64)
    }

    #[allow(unsafe_code)]
    fn run(&self, stress: &str) -> Result<Ending> {
        let start = |program: &Path, arguments: &[&OsStr]| {
            let mut command = target::command(program);
            command.args(arguments).env(STRESS, stress);
            Ending::of_command(command)
        };
        match *self {
            Runnable::Executable(ref program) => start(program, &[]),
            Runnable::Entry { library: Shared::Launched { launcher, library }, seed } => {
                start(launcher, &[library.as_os_str(), entry_name(seed).as_ref()])
            }
            Runnable::Entry { library: Shared::Loaded(library), seed } => {
                // SAFETY: that is the signature of every generated `main`.
                let main = unsafe { library.get::<extern "C" fn() -> i32>(entry_name(seed).as_bytes()) }?;
                Ending::of(|| {
                    // SAFETY: the child has one thread.
                    unsafe { std::env::set_var(STRESS, stress) };
                    main()
                })
            }
        }
    }
}
