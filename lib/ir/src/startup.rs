//! What C's start-up code finds in a program.

use crate::{Body, Convention, Module, Signature, Symbol, Type};

impl Module {
    /// The function that starts the program, or why there is none.
    pub fn main(&self) -> Result<Symbol, &'static str> {
        let main = self.lookup("main").filter(|&main| self.symbol(main).is_defined());
        let found = main.and_then(|main| Some((main, self.signature(self.symbol(main).signature()?))));
        let (main, signature) = found
            .filter(|(_, signature)| signature.convention == Convention::C)
            .ok_or("there is no `fun \"c\" @main` to run")?;
        let usual = Signature::new(Convention::C, &[Type::I32, Type::Ptr, Type::Ptr], &[Type::I32]);
        let suits = usual.params.starts_with(&signature.params)
            && signature.results.iter().all(|result| result.ty.is_int());
        suits
            .then_some(main)
            .ok_or("`@main` takes `(i32, ptr, ptr)` or fewer, and returns an integer or nothing")
    }

    /// The data in a section such as `.init_array`, with their sizes: by priority, then those with none.
    pub fn listed_in(&self, section: &str) -> Vec<(Symbol, u64)> {
        let mut lists = Vec::new();
        for (symbol, declared) in self.symbols() {
            let suffix = declared.section.as_deref().and_then(|name| name.strip_prefix(section));
            if let (Some(suffix), Body::Data(data)) = (suffix, &declared.body) {
                let priority = suffix.trim_start_matches('.').parse().unwrap_or(u32::MAX);
                lists.push((priority, symbol, self.layouts.size(data.layout)));
            }
        }
        lists.sort_unstable();
        lists.into_iter().map(|(_, symbol, size)| (symbol, size)).collect()
    }
}
