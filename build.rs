//! Links the two compilers at a fixed address. Relocating their tables would take a quarter of their start-up.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        for tool in ["xllc", "xopt"] {
            println!("cargo::rustc-link-arg-bin={tool}=-no-pie");
        }
    }
}
