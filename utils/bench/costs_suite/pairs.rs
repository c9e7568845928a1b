//! Two ways to do one thing. Each reads and writes `rax` or `xmm0`, so that its repetitions wait for each other.
//!
//! `rbx` holds 7, `rcx` 5 and `r9` a large number. `xmm1` holds a double and `xmm2` a float, both just above one, and
//! `rdi` points to a word. `rdx`, `r8`, `xmm3` and `xmm4` are free. Those that divide `or` their result with `r9`,
//! since small dividends are faster.

pub struct Pair {
    pub name: &'static str,
    pub sequences: [&'static str; 2],
}

macro_rules! pairs {
    ($($name:literal $first:literal $second:literal,)*) => { &[$(Pair { name: $name, sequences: [$first, $second] }),*] };
}

pub const PAIRS: &[Pair] = pairs! {
    "times 3" "imul rax, rax, 3" "lea rax, [rax + rax*2]",
    "times 8" "imul rax, rax, 8" "shl rax, 3",
    "times 10" "imul rax, rax, 10" "lea rax, [rax + rax*4]; add rax, rax",
    "times 11" "imul rax, rax, 11" "lea rdx, [rax + rax*4]; lea rax, [rax + rdx*2]",
    "times 17" "imul rax, rax, 17" "mov rdx, rax; shl rax, 4; add rax, rdx",
    "times 31" "imul rax, rax, 31" "mov rdx, rax; shl rax, 5; sub rax, rdx",
    "times 45" "imul rax, rax, 45" "lea rax, [rax + rax*4]; lea rax, [rax + rax*8]",
    "times 90" "imul rax, rax, 90" "lea rax, [rax + rax*4]; lea rax, [rax + rax*8]; add rax, rax",
    "low product" "imul rax, rbx" "mul rbx",
    "sum elsewhere" "lea rdx, [rax + rbx]; mov rax, rdx" "mov rdx, rax; add rdx, rbx; mov rax, rdx",
    "sum of three" "lea rax, [rax + rbx + 5]" "add rax, rbx; add rax, 5",
    "scaled sum" "lea rax, [rbx + rax*4]" "shl rax, 2; add rax, rbx",
    "scaled sum of three" "lea rax, [rbx + rax*4 + 5]" "shl rax, 2; add rax, rbx; add rax, 5",
    "32 bits over 7" "xor edx, edx; div ebx; or rax, r9" "mov eax, eax; imul rax, r9; shr rax, 35; or rax, r9",
    "64 bits over 7" "xor edx, edx; div rbx; or rax, r9" "mul r9; shr rdx, 2; mov rax, rdx; or rax, r9",
    "signed, over 8" "cqo; idiv rbx; or rax, r9" "lea rdx, [rax + 7]; test rax, rax; cmovs rax, rdx; sar rax, 3; or rax, r9",
    "remainder" "xor edx, edx; div rbx; mov rax, rdx; or rax, r9"
        "mov r8, rax; mul r9; shr rdx, 2; imul rdx, rbx; sub r8, rdx; mov rax, r8; or rax, r9",
    "narrowed division" "xor edx, edx; div rbx; or rax, r9" "xor edx, edx; div ebx; or rax, r9",
    "population count" "popcnt eax, eax"
        "mov edx, eax; shr edx, 1; and edx, 0x55555555; sub eax, edx; mov edx, eax; shr eax, 2; and edx, 0x33333333; \
         and eax, 0x33333333; add eax, edx; mov edx, eax; shr eax, 4; add eax, edx; and eax, 0x0f0f0f0f; \
         imul eax, eax, 0x01010101; shr eax, 24",
    "leading zeros" "lzcnt rax, rax" "bsr rax, rax; xor eax, 63",
    "trailing zeros" "tzcnt rax, rax; or rax, r9" "bsf rax, rax; or rax, r9",
    "and not" "andn rax, rax, r9" "not rax; and rax, r9",
    "clear the lowest bit" "blsr rax, rax" "lea rdx, [rax - 1]; and rax, rdx",
    "keep the low bits" "bzhi rax, rax, rcx" "shl rax, cl; shr rax, cl",
    "variable shift" "shlx rax, rax, rcx" "shl rax, cl",
    "rotation" "rol rax, 9" "mov rdx, rax; shl rax, 9; shr rdx, 55; or rax, rdx",
    "byte swap" "bswap eax" "rol ax, 8; rol eax, 16; rol ax, 8",
    "sign extension" "movsx rax, al" "shl rax, 56; sar rax, 56",
    "absolute value" "mov rdx, rax; neg rax; cmovs rax, rdx" "cqo; xor rax, rdx; sub rax, rdx",
    "minimum" "cmp rax, r9; cmova rax, r9" "sub rax, r9; sbb rdx, rdx; and rax, rdx; add rax, r9",
    "a copy, or a spill" "mov rdx, rax; mov rax, rdx; inc rax" "mov [rdi], rax; mov rax, [rdi]; inc rax",
    "where to spill" "mov [rdi], rax; mov rax, [rdi]" "vmovq xmm3, rax; vmovq rax, xmm3",
    "a float's spill" "vmovaps xmm3, xmm0; vaddsd xmm0, xmm3, xmm1" "vmovsd [rdi], xmm0; vaddsd xmm0, xmm1, [rdi]",
    "atomic increment" "add qword ptr [rdi], 1" "lock add qword ptr [rdi], 1",
    "ordered store" "xchg [rdi], rax" "mov [rdi], rax; mfence",
    "a reciprocal" "vdivsd xmm0, xmm0, xmm1" "vmulsd xmm0, xmm0, xmm1",
    "twice a float" "vaddsd xmm0, xmm0, xmm0" "vmulsd xmm0, xmm0, xmm1",
    "a float's division" "vdivss xmm0, xmm0, xmm2" "vcvtss2sd xmm0, xmm0, xmm0; vdivsd xmm0, xmm0, xmm1; vcvtsd2ss xmm0, xmm0, xmm0",
    "a float's root" "vsqrtss xmm0, xmm0, xmm0; vaddss xmm0, xmm0, xmm2" "vsqrtsd xmm0, xmm0, xmm0; vaddsd xmm0, xmm0, xmm1",
    "negation" "vxorps xmm0, xmm0, xmm4" "vmovq rax, xmm0; btc rax, 63; vmovq xmm0, rax",
    "lanes times 5" "vpmulld xmm0, xmm0, xmm1" "vpslld xmm3, xmm0, 2; vpaddd xmm0, xmm0, xmm3",
    "lanes times 8" "vpmullw xmm0, xmm0, xmm1" "vpsllw xmm0, xmm0, 3",
    "product of lanes" "vpmulld xmm0, xmm0, xmm1"
        "vpshufd xmm3, xmm0, 0xf5; vpmuludq xmm0, xmm0, xmm1; vpmuludq xmm3, xmm3, xmm1; vpshufd xmm0, xmm0, 0xe8; \
         vpshufd xmm3, xmm3, 0xe8; vpunpckldq xmm0, xmm0, xmm3",
    "magnitudes" "vpabsd xmm0, xmm0" "vpsrad xmm3, xmm0, 31; vpxor xmm0, xmm0, xmm3; vpsubd xmm0, xmm0, xmm3",
    "choice of lanes" "vpblendvb xmm0, xmm0, xmm1, xmm2" "vpxor xmm0, xmm0, xmm1; vpand xmm0, xmm0, xmm2; vpxor xmm0, xmm0, xmm1",
    "a lane to all" "vpshufd xmm0, xmm0, 0" "vmovd eax, xmm0; vmovd xmm0, eax; vpbroadcastd xmm0, xmm0",
    "swapped pairs" "vpermq ymm0, ymm0, 0xb1" "vpshufd ymm0, ymm0, 0x4e",
    "swapped halves" "vpermq ymm0, ymm0, 0x4e" "vextracti128 xmm3, ymm0, 1; vinserti128 ymm0, ymm3, xmm0, 1",
};
