//! The C programs, and what LLVM makes of them. That is slow and seldom changes, so it is cached.

use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::command::{command, run};

const DRIVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/utils/bench/c");
const CLANG_FLAGS: [&str; 5] = ["-O2", "-fPIC", "-fno-vectorize", "-fno-slp-vectorize", "-w"];

#[derive(Hash)]
pub struct Program {
    /// Also the name of its driver.
    pub name: &'static str,
    /// The dependency that holds its source.
    package: &'static str,
    folder: &'static str,
    files: &'static str,
    defines: &'static [&'static str],
}

pub const PROGRAMS: &[Program] = &[
    Program { name: "sqlite", package: "libsqlite3-sys", folder: "sqlite3", files: "sqlite3", defines: &[] },
    Program {
        name: "lua",
        package: "lua-src",
        folder: "lua-5.4.9",
        files: "lapi lauxlib lbaselib lcode lcorolib lctype ldblib ldebug ldo ldump lfunc lgc linit liolib \
                llex lmathlib lmem loadlib lobject lopcodes loslib lparser lstate lstring lstrlib ltable \
                ltablib ltm lundump lutf8lib lvm lzio",
        // A fixed hash seed makes every run do the same work.
        defines: &["-DLUA_USE_LINUX", "-Dluai_makeseed(L)=0"],
    },
    Program {
        name: "zlib",
        package: "libz-sys",
        folder: "src/zlib",
        files: "adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast inflate \
                inftrees trees uncompr zutil",
        defines: &["-DHAVE_UNISTD_H"],
    },
    Program {
        name: "bzip2",
        package: "bzip2-sys",
        folder: "bzip2-1.0.8",
        files: "blocksort bzlib compress crctable decompress huffman randtable",
        defines: &[],
    },
    Program {
        name: "pcre2",
        package: "pcre2-sys",
        folder: "upstream/include",
        files: "../src/pcre2_auto_possess ../src/pcre2_chartables ../src/pcre2_chkdint ../src/pcre2_compile \
                ../src/pcre2_compile_class ../src/pcre2_context ../src/pcre2_dfa_match ../src/pcre2_extuni \
                ../src/pcre2_find_bracket ../src/pcre2_match ../src/pcre2_match_data ../src/pcre2_newline \
                ../src/pcre2_ord2utf ../src/pcre2_script_run ../src/pcre2_string_utils ../src/pcre2_study \
                ../src/pcre2_tables ../src/pcre2_ucd ../src/pcre2_valid_utf ../src/pcre2_xclass",
        defines: &["-DPCRE2_CODE_UNIT_WIDTH=8", "-DHAVE_CONFIG_H", "-DHAVE_MEMMOVE", "-DSUPPORT_UNICODE"],
    },
    Program {
        name: "lz4",
        package: "lz4-sys",
        folder: "liblz4/lib",
        files: "lz4 lz4frame lz4hc xxhash",
        defines: &[],
    },
    Program {
        name: "expat",
        package: "expat-sys",
        folder: "expat/lib",
        files: "xmlparse xmlrole xmltok",
        defines: &["-DHAVE_MEMMOVE", "-DXML_NS", "-DXML_DTD", "-DXML_CONTEXT_BYTES=1024", "-DBYTEORDER=1234"],
    },
];

pub fn names() -> Vec<&'static str> {
    PROGRAMS.iter().map(|program| program.name).collect()
}

/// A whole program, driver included, as one module of LLVM IR in each form.
pub struct Modules {
    /// As the front end emits it.
    pub raw: PathBuf,
    pub optimized: PathBuf,
    /// With the vectorizers, as `clang -O2` is by default.
    pub vectorized: PathBuf,
    /// Clang's build of the raw form, and what that prints.
    pub reference: PathBuf,
    pub expected_output: String,
}

impl Program {
    pub fn modules(&self) -> Result<Modules> {
        let sources = package_root(self.package)?.join(self.folder);
        let cache = self.cache_directory(&sources)?;
        let raw = cached(cache.join("raw.ll"), |out| self.link_unoptimized(&sources, out))?;
        let optimized = cached(cache.join("optimized.ll"), |out| {
            run(command!("clang-22", "-S", "-emit-llvm", raw, "-o", out; CLANG_FLAGS))
        })?;
        let vectorized = cached(cache.join("vectorized.ll"), |out| {
            run(command!("clang-22", "-S", "-emit-llvm", "-O2", "-fPIC", "-w", raw, "-o", out))
        })?;
        let reference =
            cached(cache.join("clang"), |out| run(command!("clang-22", raw, "-lm", "-o", out; CLANG_FLAGS)))?;
        Ok(Modules { raw, optimized, vectorized, expected_output: run(Command::new(&reference))?, reference })
    }

    /// Named after everything that its contents depend on.
    fn cache_directory(&self, sources: &Path) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (self, sources, CLANG_FLAGS, run(command!("clang-22", "--version"))?).hash(&mut hasher);
        for entry in walkdir::WalkDir::new(DRIVERS).min_depth(1).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension() != Some(OsStr::new("c")) || path == self.driver() {
                fs::read(path)?.hash(&mut hasher);
            }
        }
        let name = format!("bench/{}-{:016x}", self.name, hasher.finish());
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&directory)?;
        Ok(directory)
    }

    fn driver(&self) -> PathBuf {
        Path::new(DRIVERS).join(self.name).with_extension("c")
    }

    fn link_unoptimized(&self, sources: &Path, out: &Path) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let files = self.files.split_whitespace().map(|file| sources.join(file).with_extension("c"));
        let mut link = command!("llvm-link-22", "-S", "-o", out);
        for (index, file) in files.chain([self.driver()]).enumerate() {
            let bitcode = scratch.path().join(format!("{index}.bc"));
            // -O0 would mark every function noinline.
            let unoptimized = ["-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm"];
            run(
                command!("clang-22", "-I", sources, file, "-o", bitcode; CLANG_FLAGS; unoptimized; self.defines),
            )?;
            link.arg(bitcode);
        }
        run(link)
    }
}

pub fn clang(module: &Path, object: &Path) -> Command {
    command!("clang-22", "-c", module, "-o", object; CLANG_FLAGS)
}

pub fn llc(level: &str, module: &Path, object: &Path) -> Command {
    command!("llc-22", level, "-relocation-model=pic", "-filetype=obj", module, "-o", object)
}

pub fn llc_object(level: &str, module: &Path) -> Result<PathBuf> {
    cached(module.with_extension(format!("llc{level}.o")), |out| run(llc(level, module, out)))
}

/// Makes the file unless it is there. An interrupted run leaves none behind under that name.
fn cached(path: PathBuf, make: impl FnOnce(&Path) -> Result<String>) -> Result<PathBuf> {
    if !path.exists() {
        eprintln!("making {}", path.display());
        let partial = path.with_extension("partial");
        make(&partial)?;
        fs::rename(partial, &path)?;
    }
    Ok(path)
}

fn package_root(name: &str) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        manifest_path: PathBuf,
    }
    let manifest = env!("CARGO_MANIFEST_PATH");
    let json = run(command!(env!("CARGO"), "metadata", "--format-version=1", "--manifest-path", manifest))?;
    let packages = serde_json::from_str::<Metadata>(&json)?.packages;
    let package = packages.into_iter().find(|package| package.name == name);
    let mut root = package.with_context(|| format!("{name} is not a dependency"))?.manifest_path;
    root.pop();
    Ok(root)
}
