//! Loops with counters of every width, step and test, which often run up to their type's limits or past them.

use fastrand::Rng;
use xlower_ir::{Address, Attr, Block, InstData, IntCond, Opcode, Outcome, Type, Value, evaluate};

use super::Generator;
use super::memory::ROOM;
use crate::values::{Choose, random_value};

/// A little more than is ever unrolled.
const MOST_ROUNDS: usize = 19;

/// A number, to which a run adds anything up to `spread`.
#[derive(Clone, Copy)]
struct Bound {
    least: u64,
    /// A mask.
    spread: u64,
}

/// How the counter that ends a loop goes.
struct Course {
    ty: Type,
    first: Bound,
    step: Bound,
    limit: Bound,
    /// The loop goes on while this holds of the counter and the limit.
    cond: IntCond,
    tests_next: bool,
}

impl Bound {
    fn values(self) -> impl Iterator<Item = u64> {
        (0..=self.spread).map(move |more| self.least.wrapping_add(more))
    }
}

impl Course {
    fn random(ty: Type, rng: &mut Rng) -> Course {
        let (step, rounds) = (random_step(ty, rng), rng.pick(&[1, 2, 3, 3, 4, 5, 8, 16, 17]));
        let first = random_start(ty, step, rounds, rng);
        let limit =
            first.wrapping_add(step.wrapping_mul(rounds)).wrapping_add_signed(rng.pick(&[0, 0, -1, 1]));
        let is_known = rng.one_in(3);
        let mut bound =
            |least, spreads: &[u64]| Bound { least, spread: if is_known { 0 } else { rng.pick(spreads) } };
        let (first, step, limit) =
            (bound(first, &[0, 0, 1, 3]), bound(step, &[0, 0, 0, 0, 1]), bound(limit, &[0, 1, 3, 3]));
        Course { ty, first, step, limit, cond: rng.pick(IntCond::ALL), tests_next: rng.one_in(3) }
    }

    /// The counter's values at the header, in each possible run. `None` if one is too long.
    fn runs(&self) -> Option<Vec<Vec<u64>>> {
        let (mut runs, mask) = (Vec::new(), self.ty.mask());
        let test = InstData::new(Opcode::ICmp, self.ty).with(Attr::IntCond(self.cond));
        for (first, step) in
            self.first.values().flat_map(|first| self.step.values().map(move |step| (first, step)))
        {
            for limit in self.limit.values() {
                let nth = |round: usize| first.wrapping_add(step.wrapping_mul(round as u64)) & mask;
                let stops = |&round: &usize| {
                    let tested = nth(round + usize::from(self.tests_next));
                    matches!(evaluate(test, &[tested, limit & mask]), Some(Outcome::Value(0)))
                };
                runs.push((0..=(0..MOST_ROUNDS).find(stops)?).map(nth).collect());
            }
        }
        Some(runs)
    }
}

fn random_step(ty: Type, rng: &mut Rng) -> u64 {
    if rng.one_in(12) {
        random_value(ty, rng)
    } else {
        rng.pick(&[1, 1, 1, 1, 1, -1, -1, -1, 2, -2, 3, -5, 8i64]) as u64
    }
}

/// From here a counter comes to where the signed or the unsigned numbers wrap, or stops just short of it.
fn random_start(ty: Type, step: u64, rounds: u64, rng: &mut Rng) -> u64 {
    let (edge, distance) =
        (rng.pick(&[0, ty.sign_bit()]), rng.pick(&[rounds / 2, rounds, rounds + 1, rounds + 4]));
    match rng.u32(..6) {
        0 => 0,
        1 => random_value(ty, rng),
        _ => edge.wrapping_sub(step.wrapping_mul(distance)).wrapping_sub(rng.u64(..2)),
    }
}

/// A loop that is being written.
struct Loop {
    header: Block,
    /// It takes the sum.
    exit: Block,
    /// Each with its step. The first is tested.
    counters: Vec<(Value, Value)>,
    nexts: Option<Vec<Value>>,
    /// All that the first counter can be.
    range: Vec<u64>,
    invariants: Vec<Value>,
    sum: Value,
    /// What dominates the exit.
    lasting: Option<(Vec<Value>, Vec<Value>)>,
}

impl Generator<'_> {
    pub(super) fn counting_loop(&mut self) {
        let ty = self.counter_type();
        let (course, runs) = loop {
            let course = Course::random(ty, self.rng);
            let is_worthwhile =
                |runs: &Vec<Vec<u64>>| runs.iter().any(|run| run.len() > 2) || self.rng.one_in(20);
            if let Some(runs) = course.runs().filter(is_worthwhile) {
                break (course, runs);
            }
        };
        let rounds = runs.iter().map(Vec::len).max().expect("there is a run");
        let limit = self.bound(ty, course.limit);
        let mut it = self.open_loop(&course, runs.concat());
        let outer_unused = std::mem::take(&mut self.unused);
        self.repeats *= rounds;

        let tests_first = self.rng.bool();
        if !tests_first || self.rng.one_in(4) {
            self.loop_work(&mut it);
        }
        if tests_first {
            let (goes_on, body) = (self.loop_test(&mut it, &course, limit), self.builder.new_block());
            self.branch_or_exit(&mut it, goes_on, body, Vec::new());
            self.builder.move_to_end(body);
            self.loop_work(&mut it);
        }
        for _ in 0..self.rng.pick(&[0, 0, 0, 1, 1, 2]) {
            self.side_exit(&mut it, tests_first);
            self.loop_work(&mut it);
        }
        let (header, args) = (it.header, self.next_round(&mut it));
        if tests_first {
            self.builder.jump(header, &args);
        } else {
            let goes_on = self.loop_test(&mut it, &course, limit);
            self.branch_or_exit(&mut it, goes_on, header, args);
        }

        self.repeats /= rounds;
        ((self.scope, self.params), self.unused) = (it.lasting.expect("it has an exit"), outer_unused);
        self.builder.move_to_end(it.exit);
        let mut results = vec![self.builder.function.append_param(it.exit, Type::I64)];
        results.extend(it.counters.iter().map(|counter| counter.0).filter(|_| self.rng.one_in(3)));
        self.observe(&results);
    }

    fn counter_type(&mut self) -> Type {
        self.rng.pick(&[Type::I8, Type::I16, Type::I32, Type::I32, Type::I32, Type::I64])
    }

    fn bound(&mut self, ty: Type, Bound { least, spread }: Bound) -> Value {
        if spread == 0 {
            return self.builder.constant(ty, least);
        }
        let any = self.variable(ty);
        let more = self.builder.binary_with(Opcode::And, any, spread);
        self.builder.binary_with(Opcode::Add, more, least)
    }

    fn open_loop(&mut self, course: &Course, range: Vec<u64>) -> Loop {
        let mut starts = vec![(self.bound(course.ty, course.first), self.bound(course.ty, course.step))];
        for _ in 0..self.rng.pick(&[0, 0, 1, 2]) {
            let ty = self.counter_type();
            let step = random_step(ty, self.rng);
            let first = Bound { least: random_start(ty, step, 3, self.rng), spread: self.rng.u64(..2) };
            let step = if self.rng.one_in(5) { self.variable(ty) } else { self.builder.constant(ty, step) };
            starts.push((self.bound(ty, first), step));
        }
        let mut invariants = vec![self.variable(Type::Ptr), self.variable(Type::I64)];
        for &(first, _) in &starts {
            let ty = self.ty(first);
            invariants.extend([self.operand(ty), self.bound(ty, Bound { least: 1, spread: 3 })]);
        }
        let (exit, header) = (self.builder.new_block(), self.builder.new_block());
        let args: Vec<_> = starts.iter().map(|start| start.0).chain([self.operand(Type::I64)]).collect();
        self.builder.jump(header, &args);

        self.builder.move_to_end(header);
        let mut param = |like| self.builder.function.append_param(header, self.builder.function.ty(like));
        let counters: Vec<_> = starts.iter().map(|&(first, step)| (param(first), step)).collect();
        let sum = param(args[starts.len()]);
        self.scope.extend(counters.iter().map(|counter| counter.0));
        Loop { header, exit, counters, nexts: None, range, invariants, sum, lasting: None }
    }

    /// They are computed where they are first needed, which dominates the rest of the loop.
    fn nexts(&mut self, it: &mut Loop) -> Vec<Value> {
        let advance = |&(counter, step): &(Value, Value)| match self.builder.function.bits(step) {
            Some(bits) if self.rng.one_in(5) => {
                self.builder.binary_with(Opcode::Sub, counter, bits.wrapping_neg())
            }
            _ if self.rng.one_in(5) => self.builder.binary(Opcode::Add, step, counter),
            _ => self.builder.binary(Opcode::Add, counter, step),
        };
        it.nexts.get_or_insert_with(|| it.counters.iter().map(advance).collect()).clone()
    }

    fn next_round(&mut self, it: &mut Loop) -> Vec<Value> {
        [self.nexts(it), vec![it.sum]].concat()
    }

    /// A condition, and whether the loop goes on if it holds.
    fn loop_test(&mut self, it: &mut Loop, course: &Course, limit: Value) -> (Value, bool) {
        let tested = if course.tests_next { self.nexts(it)[0] } else { it.counters[0].0 };
        let goes_on = self.rng.bool();
        let cond = if goes_on { course.cond } else { course.cond.negated() };
        if self.rng.one_in(4) {
            return (self.builder.icmp(cond.swapped(), limit, tested), goes_on);
        }
        (self.builder.icmp(cond, tested, limit), goes_on)
    }

    fn branch_or_exit(
        &mut self,
        it: &mut Loop,
        (condition, goes_on): (Value, bool),
        to: Block,
        args: Vec<Value>,
    ) {
        it.lasting.get_or_insert_with(|| (self.scope.clone(), self.params.clone()));
        let mut edges = [(to, args), (it.exit, vec![it.sum])];
        if !goes_on {
            edges.reverse();
        }
        self.terminate(Opcode::Branch, &[condition], &edges);
    }

    /// A `break`, or a `continue` if that cannot skip the test.
    fn side_exit(&mut self, it: &mut Loop, may_continue: bool) {
        let bits = self.builder.binary_with(Opcode::And, it.sum, self.rng.pick(&[6, 0x70, 0xf00]));
        let (stays, rest) = (self.builder.icmp_with(IntCond::Ne, bits, 0), self.builder.new_block());
        if may_continue && self.rng.bool() {
            let args = self.next_round(it);
            self.terminate(Opcode::Branch, &[stays], &[(rest, Vec::new()), (it.header, args)]);
            // The other way back may add for itself.
            it.nexts.take_if(|_| self.rng.one_in(3));
        } else {
            self.branch_or_exit(it, (stays, true), rest, Vec::new());
        }
        self.builder.move_to_end(rest);
    }

    fn loop_work(&mut self, it: &mut Loop) {
        for _ in 0..self.rng.usize(1..=3) {
            let value = if self.rng.one_in(4) { self.walk_memory(it) } else { self.use_counter(it) };
            let wide = self.builder.convert(self.rng.pick(&[Opcode::SExt, Opcode::ZExt]), value, Type::I64);
            let turned = self.builder.binary_with(Opcode::Rotl, it.sum, 7);
            it.sum = self.builder.binary(Opcode::Add, turned, wide);
            self.cost += self.repeats;
        }
        if self.repeats < 40 && self.rng.one_in(5) {
            self.nested_statements();
            self.observe_unused();
        }
    }

    /// A counter, after a few operations with invariants.
    fn use_counter(&mut self, it: &mut Loop) -> Value {
        use Opcode::*;
        let which = self.rng.usize(..it.counters.len());
        let mut value = if self.rng.one_in(5) { self.nexts(it)[which] } else { it.counters[which].0 };
        for _ in 0..self.rng.pick(&[0, 0, 1, 1, 1, 2, 3]) {
            let ty = self.ty(value);
            let fitting: Vec<_> =
                it.invariants.iter().copied().filter(|&other| self.ty(other) == ty).collect();
            let other =
                self.rng.choice(fitting).filter(|_| !self.rng.one_in(3)).unwrap_or_else(|| self.literal(ty));
            value = match self.rng.pick(&[Add, Sub, Mul, Mul, Mul, Shl, SExt, ZExt, ICmp, SDiv]) {
                how @ (SExt | ZExt) => self.builder.convert(how, value, Type::I64),
                ICmp => return self.builder.icmp(self.rng.pick(IntCond::ALL), value, other),
                SDiv => self.divide_by_constant(value),
                Shl => self.builder.binary_with(Shl, value, self.rng.u64(..4)),
                opcode if self.rng.one_in(3) => self.builder.binary(opcode, other, value),
                opcode => self.builder.binary(opcode, value, other),
            };
        }
        value
    }

    /// Loads from, and may store to, an element that the first counter picks, or the same one each time.
    fn walk_memory(&mut self, it: &mut Loop) -> Value {
        let (counter, how, ty) =
            (it.counters[0].0, self.rng.pick(&[Opcode::SExt, Opcode::ZExt]), self.random_int_type());
        let narrow = self.ty(counter);
        let extend = |&bits: &u64| if how == Opcode::SExt { narrow.sign_extend(bits) } else { bits as i64 };
        let (least, most) = it
            .range
            .iter()
            .map(extend)
            .fold((i64::MAX, i64::MIN), |(least, most), index| (least.min(index), most.max(index)));
        let scale: u16 = self.rng.pick(&[1, 2, 4, 8, 8, 3, 12, 16, 24]);
        let mut address = Address::new(it.invariants[0], 8 * self.rng.i32(0..3));
        if most.abs_diff(least) <= u64::from((ROOM - 24) / u32::from(scale)) && !self.rng.one_in(4) {
            let back = least.wrapping_neg();
            match i16::try_from(back) {
                Ok(back) => address.offset += i32::from(back) * i32::from(scale),
                Err(_) => {
                    let index = Some((self.builder.constant(Type::I64, back as u64), scale));
                    address.base = self.builder.offset(Address { index, offset: 0, ..address });
                }
            }
            address.index = Some((self.builder.convert(how, counter, Type::I64), scale));
        }
        let old = self.builder.load(ty, address);
        if self.rng.bool() {
            let new = self.builder.convert(Opcode::Trunc, it.sum, ty);
            self.builder.store(address, new);
        }
        old
    }
}
