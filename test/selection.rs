//! Keeps the selection rules complete, and free of dead rows.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use xlower::ir::{Address, Builder, Cfg, Function, Level, Opcode, Replacements, Type};
use xlower::{CompileOptions, Cpu, OptLevel, Source, Target, Verified};

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn read(path: &Path) -> Verified {
    let source = Source::new(path.to_string_lossy(), fs::read_to_string(path).unwrap());
    xlower::read(&source).unwrap()
}

/// These files run their code, so each rule is also seen to work.
#[test]
fn every_rule_fires_in_a_test() {
    for (target, others) in
        [(Target::X86_64, &["test/asm/raw.bir"][..]), (Target::AArch64, &["test/aarch64/rules.lir"])]
    {
        let cpus =
            if target == Target::X86_64 { &[Cpu::Generic, Cpu::X86_64V3][..] } else { &[Cpu::Generic] };
        let defaults = CompileOptions { find_unused_rules: true, ..CompileOptions::default() };
        let files = fs::read_dir(path("test/codegen")).unwrap().map(|entry| entry.unwrap().path());
        let unused = files
            .filter(|file| file.extension().is_some_and(|extension| extension == "lir"))
            .chain(["test/asm/intrinsics.bir"].iter().chain(others).map(|file| path(file)))
            .flat_map(|file| cpus.iter().map(move |&cpu| (read(&file), cpu)))
            .map(|(module, cpu)| {
                let options = CompileOptions { target: Some(target), cpu, ..defaults.clone() };
                xlower::compile(module, &options).unwrap().unused_rules().clone()
            })
            .reduce(|so_far, here| &so_far & &here);
        assert_eq!(unused, Some(BTreeSet::new()), "on {target}");
    }
}

/// Selection panics on an operation that no rule, expansion or shared code takes.
#[test]
fn every_operation_is_selected() {
    let mut module = read(&path("test/syntax/operations.lir")).into_module();
    let mut missing: BTreeSet<Opcode> =
        Opcode::ALL.iter().copied().filter(|opcode| opcode.is_legal_at(Level::Lir)).collect();
    module.edit_functions(|function, _| {
        for opcode in use_every_result(function) {
            missing.remove(&opcode);
        }
    });
    assert_eq!(missing, BTreeSet::new());
    for &target in Target::ALL {
        if target != Target::X86_64 {
            module.edit_functions(|function, _| drop_raw_assembly(function));
        }
        for opt_level in [OptLevel::O0, OptLevel::O1] {
            let defaults =
                CompileOptions { check_allocation: true, model_registers: 3, ..CompileOptions::default() };
            let options = CompileOptions { target: Some(target), opt_level, ..defaults };
            let compiled = xlower::compile(Verified::unchecked(module.clone()), &options).unwrap();
            compiled.write_assembly(&mut Vec::new()).unwrap();
        }
    }
}

/// Zeros stand for its results.
fn drop_raw_assembly(function: &mut Function) {
    let mut replacements = Replacements::default();
    for inst in function
        .all_insts()
        .filter(|&inst| function.data(inst).opcode == Opcode::InlineAsm)
        .collect::<Vec<_>>()
    {
        for result in function.results(inst) {
            replacements.insert(result, function.constant(function.ty(result), 0));
        }
        function.erase_inst(inst);
    }
    replacements.apply(function);
}

/// Stores each result, since what is dead is never selected. Returns the operations that can be reached.
fn use_every_result(function: &mut Function) -> Vec<Opcode> {
    let mut cfg = Cfg::default();
    cfg.compute(function);
    let insts: Vec<_> = cfg.preorder().iter().flat_map(|&block| function.insts(block)).collect();
    let nowhere = Address::new(function.constant(Type::Ptr, 0), 0);
    for &inst in &insts {
        let Some(next) = function.next_inst(inst) else { continue };
        for result in function.results(inst) {
            Builder::before(function, next).store(nowhere, result);
        }
    }
    insts.iter().map(|&inst| function.data(inst).opcode).collect()
}
