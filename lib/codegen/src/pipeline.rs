//! Runs the stages over each function of a module, on as many threads as are useful.

use crate::flow::Flow;
use crate::layout::{self, Layout};
use crate::legalize::{Expansions, Legalizer};
use crate::lines::{self, Locate};
use crate::prepare::{BranchShaper, Sinker};
use crate::select::{self, Rules};
use crate::{Encode, Finished, Frame, Queue, Target};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::num::NonZeroUsize;
use std::sync::Mutex;
use xlower_ir::{Function, Module, Symbol, Type};
use xlower_machine::{Allocation, CompiledFunction, Listing, MachineFunction};
use xlower_regalloc::{Allocator, Effort};
use xlower_runtime::{Helper, Helpers};

xlower_ir::keyword_enum! {
    /// A point in the pipeline where a function can be printed.
    Stage {
        Legalize "legalize",
        Select "select",
        Allocate "allocate",
        Layout "layout",
    }
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Which symbols are sure to be within reach of the code, if that is not up to their linkage.
    pub is_near: Option<&'a (dyn Fn(Symbol) -> bool + Sync)>,
    /// Spend time on better code.
    pub optimize: bool,
    /// Make line tables, with this for the functions that have no source positions.
    pub lines: Option<Locate<'a>>,
    /// Fill in each function's notes.
    pub notes: bool,
    pub threads: NonZeroUsize,
    /// Give every C function a frame pointer.
    pub frame_pointer: bool,
    /// Prove each register allocation right.
    pub check_allocation: bool,
    pub print_after: &'a [Stage],
    /// How to print a function that is still IR.
    pub print_ir: fn(&Module, &Function) -> String,
    /// Report which selection rules never fired.
    pub find_unused_rules: bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options {
            is_near: None,
            optimize: true,
            lines: None,
            notes: false,
            threads: NonZeroUsize::MIN,
            frame_pointer: false,
            check_allocation: false,
            print_after: &[],
            print_ir: |_, _| String::new(),
            find_unused_rules: false,
        }
    }
}

#[derive(Default)]
pub struct Output {
    /// In the module's order, whichever thread compiled them.
    pub functions: Vec<(Symbol, CompiledFunction)>,
    /// What [`Options::print_after`] asked for.
    pub listing: String,
    pub unused_rules: BTreeSet<&'static str>,
}

/// What a function is compiled amid.
pub struct Unit<'a> {
    /// Its functions have been taken out.
    pub module: &'a Module,
    pub target: &'a Target,
    pub helpers: &'a Helpers,
    pub(crate) rules: &'a Rules,
    pub(crate) expansions: &'a Expansions,
    pub(crate) options: Options<'a>,
}

impl Unit<'_> {
    pub fn optimizes(&self) -> bool {
        self.options.optimize
    }

    /// Whether code may refer to it by a distance, and not through a table.
    #[inline]
    pub fn is_near(&self, symbol: Symbol) -> bool {
        self.options
            .is_near
            .map_or_else(|| self.module.symbol(symbol).binds_locally(), |is_near| is_near(symbol))
    }

    pub(crate) fn wants_lines(&self) -> bool {
        self.options.lines.is_some()
    }

    pub(crate) fn wants_landmarks(&self) -> bool {
        self.wants_lines() || self.options.notes
    }
}

/// A target's tables, and the room that one thread works in. Both are kept from module to module.
pub struct Compiler {
    target: Target,
    rules: Rules,
    expansions: Expansions,
    worker: Worker,
}

impl Compiler {
    pub fn new(target: Target) -> Compiler {
        Compiler {
            rules: Rules::new(&target),
            expansions: Expansions::new(target.expansions),
            worker: Worker::new(&target),
            target,
        }
    }

    /// Compiles those of the symbols that are functions of a verified LIR module, and leaves their bodies
    /// empty. A helper that the target has a stub for counts as one.
    pub fn compile(&mut self, module: &mut Module, symbols: &[Symbol], options: Options) -> Output {
        let helpers = Helpers::declare(module);
        let functions: Vec<Function> =
            symbols.iter().filter_map(|&symbol| module.take_function(symbol)).collect();
        let queue =
            Queue::new(&functions.iter().map(Function::inst_limit).collect::<Vec<_>>(), 0, options.threads);
        let (functions, module): (Vec<_>, &Module) =
            (functions.into_iter().map(Mutex::new).collect(), module);
        let compiled = self.compile_each(&queue, &helpers, options, |compile| {
            let take = |job: usize| functions[job].lock().expect("taking cannot panic").take();
            queue.jobs().for_each(|job| compile(module, &mut take(job)));
            Some(())
        });
        let mut output = compiled.expect("no thread gives up");
        let undefined = symbols.iter().filter(|&&symbol| !module.symbol(symbol).is_defined());
        output.functions.extend(undefined.filter_map(|&symbol| {
            Some((
                symbol,
                self.worker.encoder.stub(Helper::from_name(module.symbol(symbol).name())?, &helpers)?,
            ))
        }));
        output
    }

    /// Runs `supply` on each of the queue's threads. It hands over verified functions of LIR, each with a module that
    /// has the same symbols as the others. If one gives up, all do.
    pub fn compile_each(
        &mut self,
        queue: &Queue,
        helpers: &Helpers,
        options: Options,
        supply: impl Fn(&mut dyn FnMut(&Module, &mut Function)) -> Option<()> + Sync,
    ) -> Option<Output> {
        if options.find_unused_rules {
            self.rules.record_uses();
        }
        let Compiler { ref target, ref rules, ref expansions, ref mut worker } = *self;
        let work = |worker: &mut Worker| {
            let mut done = Vec::new();
            let ended = supply(&mut |module, function| {
                done.push(
                    worker.compile(&Unit { module, target, helpers, rules, expansions, options }, function),
                );
            });
            queue.close();
            ended.map(|()| done)
        };
        let shares = queue.run(|| work(worker), || work(&mut Worker::new(target)));
        let mut done: Vec<Done> =
            shares.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
        done.sort_by_key(|&(symbol, ..)| symbol);
        Some(Output {
            listing: done.iter().map(|(_, _, listing)| listing.as_str()).collect(),
            functions: done.into_iter().map(|(symbol, compiled, _)| (symbol, compiled)).collect(),
            unused_rules: if options.find_unused_rules { rules.unused() } else { BTreeSet::new() },
        })
    }

    pub fn target(&self) -> &Target {
        &self.target
    }
}

/// A function's code, and its listing.
type Done = (Symbol, CompiledFunction, String);

/// One thread's tables, which it reuses from function to function.
struct Worker {
    shaper: BranchShaper,
    sinker: Sinker,
    legalizer: Legalizer,
    flow: Flow,
    selector: select::Scratch,
    machine: MachineFunction,
    allocator: Allocator,
    allocation: Allocation,
    frame: Frame,
    layout: Layout,
    encoder: Box<dyn Encode>,
}

impl Worker {
    fn new(target: &Target) -> Worker {
        Worker {
            shaper: BranchShaper::default(),
            sinker: Sinker::default(),
            legalizer: Legalizer::default(),
            flow: Flow::default(),
            selector: select::Scratch::default(),
            machine: MachineFunction::default(),
            allocator: Allocator::default(),
            allocation: Allocation::default(),
            frame: Frame::default(),
            layout: Layout::default(),
            encoder: (target.new_encoder)(),
        }
    }

    fn compile(&mut self, unit: &Unit, function: &mut Function) -> Done {
        let Worker { flow, machine, allocation, frame, layout, .. } = self;
        let Unit { module, target, options, .. } = *unit;
        // The collector needs to know exactly which references are live, and only the full pipeline does.
        let optimize = options.optimize || function.has_values_of(Type::Ref);
        let (symbol, isa) = (function.symbol(), &target.isa);
        let (name, convention) =
            (module.symbol(symbol).name(), module.signature(function.signature()).convention);
        let mut listing = String::new();
        let mut print = |stage: Stage, text: &dyn Fn() -> String| {
            if options.print_after.contains(&stage) {
                writeln!(listing, "; @{name} after {stage}\n{}", text()).expect("a string takes any text");
            }
        };

        if optimize {
            self.shaper.run(function);
        }
        self.legalizer.run(unit, function, &mut flow.cfg);
        if optimize {
            flow.analyze(module, function);
            self.sinker.run(module, function, flow);
        } else {
            flow.order_plainly(function);
        }
        print(Stage::Legalize, &|| (options.print_ir)(module, function));

        let landings = &self.legalizer.landings;
        select::select(unit, function, flow, landings, &mut self.selector, machine);
        print(Stage::Select, &|| Listing { module, isa, function: machine, allocation: None }.to_string());

        self.allocator.allocate(
            machine,
            isa,
            if optimize { Effort::Global } else { Effort::Local },
            allocation,
        );
        print(Stage::Allocate, &|| {
            Listing { module, isa, function: machine, allocation: Some(allocation) }.to_string()
        });
        if options.check_allocation
            && let Err(fault) = xlower_regalloc::check(machine, isa, allocation)
        {
            panic!("the register allocation of @{name} is wrong: {fault}");
        }

        frame.compute(target, convention, machine, allocation, optimize);
        layout.compute(layout::Inputs { target, function: machine, allocation, frame, optimize });
        print(Stage::Layout, &|| {
            format!("; frame of {} bytes, saving {} registers\n{layout}", frame.size, frame.saved.len())
        });

        let addressed = |&(block, landing)| (block, layout.landing_label(machine, flow.place_of(landing)));
        let addressed: Vec<_> = landings.iter().map(addressed).collect();
        let finished = Finished {
            unit,
            convention,
            function: machine,
            allocation,
            frame,
            layout,
            addressed: &addressed,
        };
        let mut compiled = self.encoder.encode(&finished);
        if let Some(locate) = options.lines {
            compiled.lines =
                lines::table(function, flow, &finished, &compiled, &self.encoder.landmarks(), locate);
        }
        if options.notes {
            compiled.notes = crate::notes::notes(&finished, &self.encoder.landmarks());
        }
        (symbol, compiled, listing)
    }
}
