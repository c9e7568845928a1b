//! The allocator of the two compilers. `xrun` keeps the C library's, which its program uses too.

/// It takes huge pages, where the C library's would fault in each small one, and is faster on short lists.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
