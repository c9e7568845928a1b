//! The statements of CIR that shape control flow within a function: `cont`, `if`, `match` and `with`.

use super::scopes::Ending;
use super::{Head, Operand, Reader, Result, Scalar, fail};
use crate::lexer::Span;
use xlower_ir::{
    Attr, Block, Constructor, Diagnostic, HeapType, Inst, InstData, Likelihood, Loc, Name, Opcode, Type,
    Value, ValueType, counted,
};

/// A `match` whose cases are being read.
pub struct Match {
    object: Value,
    /// By tag.
    cases: Vec<Option<(Block, Loc)>>,
    otherwise: Option<Block>,
    ending: Ending,
    /// Where arms reached their ends.
    open_ends: Vec<Block>,
}

impl Reader<'_> {
    /// Comes before each instruction.
    pub(super) fn begin_statement(&mut self, opcode: Opcode, loc: Loc) -> Result {
        self.refuse_among_cases(loc)?;
        if self.body.is_closed() {
            return fail(loc, "the statement before this one does not go on, so only a `cont` may follow it");
        }
        if opcode == Opcode::Return {
            self.body.leave_frames(self.body.lexical.open_frames, loc);
        }
        Ok(())
    }

    fn refuse_among_cases(&self, loc: Loc) -> Result {
        match self.body.lexical.scope.cases {
            Some(_) => fail(loc, "a `match` holds only `case` and `else`"),
            None => Ok(()),
        }
    }

    /// `%x = i64 5`.
    pub fn name_literal_value(&mut self, (ty, token): (Type, Span), scalar: Scalar) -> Result {
        self.require_cir(token.loc(), "a name for a literal")?;
        self.begin_statement(Opcode::Cast, token.loc())?;
        let &[name] = &std::mem::take(&mut self.body.result_names)[..] else {
            return fail(token.loc(), "a literal takes one name");
        };
        let value = self.constant(scalar, Some(ty))?;
        self.define_value(name, value)?;
        // Equal constants are one value, which others may name otherwise.
        self.body.function.set_value_name(value, Name::NONE);
        Ok(())
    }

    /// Makes the rest of the body the continuation of a call that names none.
    pub(super) fn continue_after(&mut self, call: Inst) -> Result {
        let body = &mut self.body;
        let (from, results) = (body.current_block(), body.function.results(call).collect::<Vec<_>>());
        let block = body.enter_new_block(body.function.loc(call));
        body.function.append_edge(from, block, &results, Likelihood::Unknown);
        let params: Vec<Value> = results
            .iter()
            .map(|&result| body.function.append_param(block, body.function.value_type(result)))
            .collect();
        body.lexical.scope.after_unnamed_call = body.result_names.is_empty().then_some(block);
        self.name_values(call, params.into_iter())
    }

    pub fn add_bound_name(&mut self, name: Span, ty: Option<ValueType>) {
        self.body.bound_names.push((name, ty));
    }

    /// Without `braces`, the rest of the body is the continuation's.
    pub fn continuation(&mut self, label: Span, braces: Option<Span>) -> Result {
        self.require_cir(label.loc(), "`cont`")?;
        self.refuse_among_cases(label.loc())?;
        let (params, before) = (std::mem::take(&mut self.body.bound_names), self.body.current_block());
        let runs_in = braces.is_none() && !self.body.is_closed();
        let block = self.body.enter_new_block(label.loc());
        self.define_label(label, block)?;
        if runs_in && !params.is_empty() {
            let message = format!(
                "`{}` has parameters, so the statement before it must not go on",
                self.written(label)
            );
            return fail(label.loc(), message);
        } else if runs_in {
            self.jump_from(&[before], block, label.loc());
        }
        braces.inspect(|_| self.open_scope());
        for (name, ty) in params {
            let param = self.body.function.append_param(block, ty.expect("the grammar gives each a type"));
            self.define_value(name, param)?;
        }
        if let Some(braces) = braces {
            self.read_scope(braces, Ending::Return)?;
            self.body.block = Some(before);
        }
        Ok(())
    }

    fn jump_from(&mut self, blocks: &[Block], target: Block, loc: Loc) {
        for &block in blocks {
            xlower_ir::Builder::at_end(&mut self.body.function, block, loc).jump(target, &[]);
        }
    }

    /// Reads an arm into the current block, and gives the block where it reaches its end, if it does.
    fn read_arm(&mut self, braces: Span, ending: Ending) -> Result<Option<Block>> {
        self.read_scope(braces, ending)?;
        Ok((!self.body.is_closed()).then(|| self.body.current_block()))
    }

    /// Goes on where the arms that reach their ends meet.
    fn join(&mut self, open_ends: &[Block], loc: Loc) {
        if !open_ends.is_empty() {
            let join = self.body.enter_new_block(loc);
            self.jump_from(open_ends, join, loc);
        }
    }

    /// The condition is the pending operand.
    pub fn begin_if(&mut self, keyword: Span) -> Result {
        self.require_cir(keyword.loc(), "`if`")?;
        self.simple(Head::new((Opcode::Branch, keyword)))
    }

    pub fn finish_if(
        &mut self,
        hint: Option<(Likelihood, Span)>,
        then: Span,
        otherwise: Option<Span>,
    ) -> Result {
        let (from, ending) = (self.body.current_block(), self.ending_of_arms(otherwise.unwrap_or(then)));
        let first = self.body.enter_new_block(then.loc());
        self.open_scope();
        let first_end = self.read_arm(then, ending)?;
        let second = self.body.enter_new_block(otherwise.unwrap_or(then).loc());
        let likelihood = hint.map_or(Likelihood::Unknown, |(likelihood, _)| likelihood);
        self.body.function.append_edge(from, first, &[], likelihood);
        self.body.function.append_edge(from, second, &[], Likelihood::Unknown);
        let Some(otherwise) = otherwise else {
            self.jump_from(first_end.as_slice(), second, then.loc());
            return Ok(());
        };
        self.open_scope();
        let open_ends: Vec<Block> = first_end.into_iter().chain(self.read_arm(otherwise, ending)?).collect();
        self.join(&open_ends, otherwise.loc());
        Ok(())
    }

    pub fn match_object(&mut self, keyword: Span, name: Span, braces: Span) -> Result {
        let loc = keyword.loc();
        self.require_cir(loc, "`match`")?;
        self.begin_statement(Opcode::Switch, loc)?;
        let Operand::Known(object) = self.value(name)? else { unreachable!("CIR has no forward names") };
        let ty = self.body.function.value_type(object);
        let Some(HeapType::Data(data_type)) = self.module.types.get(ty) else {
            let (written, ty) = (self.written(name), self.module.describe(ty));
            return fail(name.loc(), format!("`match` needs a data type, but `{written}` has type `{ty}`"));
        };
        let mut build = self.body.builder(loc);
        let (from, tag) = (build.block(), build.value(InstData::untyped(Opcode::TagOf), &[object]));
        let switch = build.inst(InstData::new(Opcode::Switch, Type::I32), &[tag]);

        let cases = vec![None; self.module.types.data_type(data_type).constructors.len()];
        let ending = self.ending_of_arms(braces);
        self.open_scope();
        self.body.lexical.scope.cases =
            Some(Box::new(Match { object, cases, otherwise: None, ending, open_ends: Vec::new() }));
        let read = self.read_scope(braces, Ending::GoOn)?.cases.expect("it was put there");

        let mut cases: Vec<(u64, Block)> =
            (0..).zip(&read.cases).filter_map(|(tag, case)| Some((tag, case.as_ref()?.0))).collect();
        if let (None, Some(missing)) = (read.otherwise, read.cases.iter().position(Option::is_none)) {
            let missing =
                self.module.types.constructor(self.module.types.data_type(data_type).constructors[missing]);
            return fail(loc, format!("this `match` has no case for `${}`, and no `else`", missing.name));
        }
        let Some(default) = read.otherwise.or_else(|| Some(cases.pop()?.1)) else {
            return fail(loc, "this `match` has no cases");
        };
        let (function, mut args) = (&mut self.body.function, vec![tag]);
        function.append_edge(from, default, &[], Likelihood::Unknown);
        for (tag, block) in cases {
            args.push(function.constant(Type::I32, tag));
            function.append_edge(from, block, &[], Likelihood::Unknown);
        }
        function.rewrite_inst(switch, function.data(switch), &args);
        self.join(&read.open_ends, loc);
        Ok(())
    }

    /// A `case`, or with no constructor, an `else`.
    pub fn case(&mut self, keyword: Span, constructor: Option<Span>, braces: Span) -> Result {
        let (names, loc) = (std::mem::take(&mut self.body.bound_names), constructor.unwrap_or(keyword).loc());
        let Some(mut current) = self.body.lexical.scope.cases.take() else {
            let place =
                if constructor.is_some() { "" } else { ", or on the line where an `if`'s first arm ends" };
            return fail(keyword.loc(), format!("`{}` stands in a `match`{place}", self.written(keyword)));
        };
        if current.otherwise.is_some() {
            return fail(keyword.loc(), "nothing follows the `else` of a `match`");
        }
        let (closed, block) = (self.body.current_block(), self.body.enter_new_block(loc));
        self.open_scope();
        match constructor {
            Some(token) => {
                let constructor = self.constructor(token)?;
                self.add_case(&mut current, constructor, block, loc)?;
                self.bind_fields(current.object, constructor, &names, loc)?;
            }
            None => current.otherwise = Some(block),
        }
        current.open_ends.extend(self.read_arm(braces, current.ending)?);
        (self.body.lexical.scope.cases, self.body.block) = (Some(current), Some(closed));
        Ok(())
    }

    fn add_case(&self, current: &mut Match, constructor: Constructor, block: Block, loc: Loc) -> Result {
        let (info, ty) =
            (self.module.types.constructor(constructor), self.body.function.value_type(current.object));
        if info.makes != ty {
            return fail(
                loc,
                format!("`${}` is not a constructor of `{}`", info.name, self.module.describe(ty)),
            );
        }
        let Some((_, first)) = current.cases[usize::from(info.tag)].replace((block, loc)) else {
            return Ok(());
        };
        let message = format!("this `match` has two cases for `${}`", info.name);
        Err(Box::new(Diagnostic::new(loc, message).with_note(first, "the first is here")))
    }

    fn bind_fields(
        &mut self,
        object: Value,
        constructor: Constructor,
        names: &[(Span, Option<ValueType>)],
        loc: Loc,
    ) -> Result {
        let info = self.module.types.constructor(constructor);
        if !names.is_empty() && names.len() != info.members.len() {
            let fields = counted(info.members.len(), "field");
            return fail(loc, format!("`${}` has {fields}, but this case names {}", info.name, names.len()));
        }
        for (index, &(name, _)) in names.iter().enumerate() {
            let member = self.module.types.constructor(constructor).members[index];
            let (data, ty) = (InstData::untyped(Opcode::Field), self.module.types.member(member).declared.ty);
            let read = self.body.builder(name.loc()).call(data.with(Attr::Member(member)), &[object], [ty]);
            self.define_value(name, self.body.function.result(read))?;
        }
        Ok(())
    }

    pub fn begin_with(&mut self, keyword: Span) -> Result {
        self.require_cir(keyword.loc(), "this `with`")?;
        self.refuse_among_cases(keyword.loc())?;
        self.open_scope();
        Ok(())
    }

    pub fn finish_with(&mut self, braces: Span) -> Result {
        let (function, opener) = (&self.body.function, self.body.latest);
        if !function.data(opener).opcode.opens_frame() {
            return fail(function.loc(opener), "`with` takes `address_of` or `enter_frame`");
        }
        self.body.lexical.open_frames += 1;
        let goes_on = self.read_arm(braces, Ending::GoOn)?.is_some();
        self.body.lexical.open_frames -= 1;
        self.body.leave_frames(goes_on.into(), braces.loc());
        Ok(())
    }
}
