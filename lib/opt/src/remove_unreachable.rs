//! Removes the blocks that no path from the entry reaches.
//!
//! Code or data may still hold the address of such a block. That one stays, with `unreachable`
//! for its whole body.

use xlower_ir::{Block, Builder, Cfg, Function, InstData, Opcode};

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let unreachable: Vec<Block> = function.blocks().filter(|&block| !cfg.is_reachable(block)).collect();
    for block in unreachable {
        if function.is_address_taken(block) {
            function.clear_block(block);
            let loc = function.block_loc(block);
            Builder::at_end(function, block, loc).inst(InstData::untyped(Opcode::Unreachable), &[]);
        } else {
            function.erase_block(block);
        }
    }
}
