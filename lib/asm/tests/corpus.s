# Each line is a block. It stands for one line per choice of `{a|b}`, and the capitals stand for the
# lists in gnu.rs.

{add|or|adc|sbb|and|sub|xor|cmp|mov|test|xchg} {al|cl|sil|r9b}, {bl|dil|r13b|byte ptr [rdi]|[r8+1]}
{add|or|adc|sbb|and|sub|xor|cmp|mov|test} {ax|r9w}, {bx|r13w|word ptr [rdi]|0|1|-1|127|128|-129|0xffff|0xff80}
{add|or|adc|sbb|and|sub|xor|cmp|mov|test} {eax|r9d}, {ebx|r13d|[rdi]|0|-128|128|0x7fffffff|0x80000000|0xffffff80}
{add|or|adc|sbb|and|sub|xor|cmp|mov|test} {rax|r9}, {rbx|r13|[rdi]|1|-128|-129|0x7fffffff|-0x80000000|0xffffffffffffffff}
{add|and|cmp|mov|test} {al|ah|bh|r8b|byte ptr [rax]}, {0|127|128|255|-1|-128}
{add|and|cmp|mov|test} {word|dword|qword} ptr [rbx+8], {1|-1|300}
{add|and|cmp|mov|test|xchg|xadd|cmpxchg} [rbx+rcx], {al|ah|dx|esi|r10}
xchg {eax|ecx|r8d}, {eax|edx|r9d}
xchg {rax|rcx|r8}, {rdx|r9}
xchg {rdx|r9}, rax
mov {rax|r12}, {0x80000000|0xffffffff|0x123456789abcdef0|-0x80000001|-0x8000000000000000}
movabs {rax|r12}, {1|0x123456789abcdef0}
mov eax, {010|0b101|0X1F|2*3+4|1 - 2*-3|--5|+7}
MOV RAX, QWORD PTR [RDI+8]
mov rax, ADDRESS
lea {eax|r11}, ADDRESS
lea ax, [rdi+rsi]
vmovups ymm9, ADDRESS
mov {rax|ecx}, {fs:[0x28]|gs:[rax+8]|fs:0|ds:[0x1000]|ds:0x1000|[0x1000]|fs:[-8]}
mov qword ptr fs:[rdi], 0
lea rax, qword ptr [rdi+1]
mov {eax|cx}, {fs|cs}
{movzx|movsx} {eax|r9|si}, {bl|r10b|byte ptr [rdi]}
{movzx|movsx} {eax|r9}, {bx|word ptr [rdi]}
movzx ecx, ah
{movsx|movsxd} {rax|r9}, {edi|dword ptr [rdi]}
{inc|dec|neg|not|mul|imul|div|idiv} {al|ch|r8w|esi|r11|byte ptr [rdi]|word ptr [rdi]|dword ptr [rdi]|qword ptr [rdi]}
imul {eax|r9d}, {ebx|[rdi]|5|500|ebx, -3|dword ptr [rdi], 70000}
imul rax, {rbx|rbx, 127|rbx, 128}
{shl|sal|shr|sar|rol|ror|rcl|rcr} {al|dx|r8d|rsi|dword ptr [rdi]}{|, 1|, 2|, 0|, 255|, cl}
{shld|shrd} {rax|[rdi]}, rbx, {3|cl}
{bt|bts|btr|btc} {rax|qword ptr [rdi]}, {rcx|63}
{bsf|bsr|popcnt|lzcnt|tzcnt} {ax, bx|eax, r9d|rax, [rdi]}
bswap {eax|r9d|rcx|r13}
movbe {eax, [rdi]|[rdi], rax|cx, [rdi]}
crc32 {eax, bl|eax, word ptr [rdi]|eax, ebx|rax, rbx|rax, byte ptr [rdi]}
{adcx|adox|blsi|blsr|blsmsk} {eax, ebx|r8, [rdi]}
{andn|mulx|pdep|pext|bzhi|bextr|shlx|shrx|sarx} {eax, ebx, ecx|r8, r9, r10}
rorx rax, {rbx|[rdi]}, 13
setCONDITION {al|r9b|[rdi]}
cmovCONDITION {ax, bx|eax, [rdi]|r8, r9}
{cbw|cwde|cdqe|cwd|cdq|cqo|clc|stc|cmc|cld|std|lahf|sahf|nop|pause|ud2|int3|hlt|xlatb|xlat}
{syscall|cpuid|rdtsc|rdtscp|rdpmc|xgetbv|mfence|lfence|sfence|vzeroupper|vzeroall|endbr64|xend|xtest}
{ret|leave|pushfq|popfq|pushf|push rax|pop r12|push 1|push 1000|call rax|jmp rax|enter 16, 1}
{int 0x80|in al, dx|out 0x80, al|in eax, 0x60|xabort 3|rep nop|nop dword ptr [rax]}
{rdrand|rdseed|rdfsbase} {eax|r9}
{prefetcht0|prefetcht1|prefetcht2|prefetchnta|prefetchw|clflush|clflushopt|clwb} {[rdi]|byte ptr [rdi+64]}
{stmxcsr|ldmxcsr|fnstcw|fldcw|fldenv|fnstenv|fnsave|frstor|fxsave|xsave|cmpxchg8b|cmpxchg16b} [rdi]
{fld|fstp} {dword|qword|tbyte} ptr [rdi]
movnti [rdi], {eax|r9}
lock {add|or|adc|sbb|and|sub|xor|xadd|cmpxchg|xchg|bts|btr|btc} [rdi], {eax|r9}
lock {inc|dec|neg|not} {byte|qword} ptr [rdi]
{lock xchg rax, [rdi]|lock cmpxchg16b [rdi]|lock; xadd [rdi], eax|LOCK or dword ptr [rdi], 0}
{|rep} {movs|stos|lods}{b|d|q}
{|repe|repz|repne|repnz} {cmps|scas}{b|d|q}
{movsw|stosw|lodsw|cmpsw|scasw|insb|outsb}

{movaps|movups|movapd|movupd|movdqa|movdqu|movss|movsd|movq} {xmm0, xmm1|xmm9, xmm2|xmm3, [rdi]|[rdi], xmm12|xmm3, [r8]|[r8], xmm3}
{|v}movd {xmm0, eax|r9d, xmm10|xmm1, dword ptr [rdi]|dword ptr [rdi], xmm1}
{|v}movq {xmm0, rax|r9, xmm10|xmm1, qword ptr [r8]|qword ptr [r8], xmm1}
{add|sub|mul|div|min|max|sqrt}{ss|sd|ps|pd} {xmm0|xmm11}, {xmm1|xmm15|[rdi]}
v{add|sub|mul|div|min|max}{ss|sd|ps|pd} {xmm0|xmm11}, xmm9, {xmm1|xmm15|[rdi]}
v{add|and|andn|or|xor|hadd|unpckl}{ps|pd} ymm0, ymm9, {ymm1|ymm15|ymmword ptr [rdi]}
{paddb|paddq|psubusw|pmulld|pmuludq|pand|pxor|pcmpeqb|pcmpgtq|pshufb|punpcklbw|packuswb|pminub|ptest|aesenc|sha1msg1} xmm8, {xmm1|xmmword ptr [rdi]}
v{paddb|pmulld|pxor|pcmpeqb|pshufb|psllvd|fmadd231pd|fnmsub132ps} {xmm0, xmm1, xmm9|ymm8, ymm1, [rdi]}
{psllw|psrld|psraw|psllq} xmm9, {3|xmm1|[rdi]}
{pshufd|shufps|roundsd|palignr|pclmulqdq|pcmpistri|insertps|cmpps|cmpsd} xmm0, {xmm9|[rdi]}, {0|7}
{blendvps|pblendvb|sha256rnds2} xmm1, xmm2{|, xmm0}
cmp{eq|lt|le|unord|neq|nlt|nle|ord}{ps|pd|ss|sd} xmm0, xmm1
vcmp{eq|lt|le|unord|neq|nlt|nle|ord|eq_uq|nge|ngt|false|neq_oq|ge|gt|true}sd xmm0, xmm1, xmm2
vcmp{eq_os|lt_oq|le_oq|unord_s|neq_us|nlt_uq|nle_uq|ord_s|eq_us|nge_uq|ngt_uq|false_os|neq_os|ge_oq|gt_oq|true_us}ps ymm0, ymm1, ymm2
{pextrb eax|pextrw eax|pextrd eax|pextrq rax|pextrw [rdi]|extractps eax}, xmm9, 1
{pinsrb xmm1, eax|pinsrw xmm1, [rdi]|pinsrd xmm1, eax|pinsrq xmm1, r9}, 1
{pmovmskb|movmskps|cvttsd2si|cvtss2si} eax, xmm9
cvtsi2{ss|sd} xmm0, {eax|rax|dword ptr [rdi]|qword ptr [rdi]}
{cvtsd2ss|cvtps2pd|cvtdq2ps|ucomisd|comiss|pmovzxbd} xmm0, {xmm1|[rdi]}
vcvtpd2ps xmm0, {xmm1|ymm1|xmmword ptr [rdi]|ymmword ptr [rdi]}
{vmovaps|vmovdqu} {xmm0, xmm8|xmm8, xmm0|ymm1, ymm9|ymm9, ymm10|[rdi], ymm3}
{vbroadcastss ymm0, [rdi]|vpbroadcastb ymm0, xmm1|vextracti128 xmm0, ymm1, 1|vinsertf128 ymm0, ymm1, xmm2, 1}
{vpermq ymm0, ymm1, 0x1b|vblendvps ymm0, ymm1, ymm2, ymm12|vpmovmskb eax, ymm1|maskmovdqu xmm0, xmm1}
{vpgatherdd ymm0, [rdi+ymm1*4], ymm2|vgatherdpd ymm0, [rdi+xmm9*8+16], ymm2|vpgatherqq xmm0, [xmm1+rdi], xmm2}

1: nop; jCONDITION 1b; jCONDITION 1f; nop; 1:
1: {jmp|loop|loope|loopz|loopne|loopnz|jrcxz|jecxz|xbegin} {1b|1f}; 1:
1: 2: jmp 2f; 1: jmp 1b; 2: jmp 2b; jmp 10f; 10: # a comment; nop
{jmp|jz} 1f; FILL120 {|nop;|mov eax, 1; nop; nop;|mov eax, 1; nop; nop; nop;} 1:
1: FILL120 mov eax, 1; {|nop;|nop; nop;} {jmp|jz} 1b
jz 1f; 2: jz 3f; FILL120 nop; nop; jz 2b; 1: FILL120 3:
again: dec ecx; jz .Ldone; jmp again; .Ldone:
