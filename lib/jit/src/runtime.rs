//! The runtime, of which a JIT compiles each part when some code first needs it.

use crate::Result;
use crate::load::{Loaded, Origin, Unit};
use crate::state::State;
use xlower_runtime::{Helpers, PREFIX, host};

/// The JIT frees a thread's context along with its other thread-locals.
extern "C" fn free_later(_context: u64) {}

impl State {
    /// Loads those of the names that are the runtime's.
    pub fn load_runtime<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Result {
        let mut wanted: Vec<&str> =
            names.filter(|name| name.starts_with(PREFIX) && self.runtime_address(name).is_none()).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let mut unit = self.runtime.take().unwrap_or_else(|| {
            let mut unit = Unit::new(xlower_driver::runtime::parse(), Origin::Runtime);
            unit.bind(
                unit.module.lookup(host::FREE_LATER).expect("the runtime has it"),
                free_later as *const () as u64,
            );
            unit
        });
        let (helpers, mut loaded) = (Helpers::declare(&mut unit.module), Loaded::default());
        let needed = |unit: &Unit, wanted: &[&str]| {
            let wanted = wanted.iter().filter_map(|name| unit.module.lookup(name)).collect();
            xlower_driver::runtime::reachable(&unit.module, &helpers, wanted, |symbol| {
                unit.bindings[symbol].is_none()
            })
        };
        let [context, current, free_idle] =
            [xlower_runtime::Helper::Context.name(), host::CURRENT, host::FREE_IDLE]
                .map(|name| unit.module.lookup(name).expect("the runtime has it"));
        let makes_contexts = needed(&unit, &wanted).contains(&context);
        wanted.extend(makes_contexts.then_some(host::FREE_IDLE));
        let symbols = needed(&unit, &wanted)
            .into_iter()
            .filter(|&symbol| unit.module.symbol(symbol).name().starts_with(PREFIX));

        // The bodies that a failure takes with it are needed again.
        let (symbols, before) = (symbols.collect::<Vec<_>>(), (unit.module.clone(), unit.bindings.clone()));
        let outcome = self.load(&mut unit, &symbols, &mut loaded);
        match outcome {
            Ok(_) if makes_contexts => {
                _ = self.threads.contexts.set((unit.storage[&current].clone(), unit.address(free_idle)))
            }
            Ok(_) => {}
            Err(_) => (unit.module, unit.bindings) = before,
        }
        crate::lock(&self.threads.runtime).push(Box::new(loaded));
        self.runtime = Some(unit);
        outcome.map(drop)
    }

    pub fn runtime_address(&self, name: &str) -> Option<u64> {
        let unit = self.runtime.as_ref().filter(|_| name.starts_with(PREFIX))?;
        Some(unit.bindings[unit.module.lookup(name)?]?.address)
    }

    /// Loads one function of the runtime's.
    pub fn runtime_function(&mut self, name: &str) -> Result<u64> {
        self.load_runtime([name].into_iter())?;
        Ok(self.runtime_address(name).expect("it has just been loaded"))
    }
}
