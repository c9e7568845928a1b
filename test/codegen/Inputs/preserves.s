# preserves(function, argument): whether the call leaves the callee-saved registers as they were.
	.globl preserves
preserves:
	.irp saved, rbx, rbp, r12, r13, r14, r15
	push %\saved
	movabs $0x0123456789abcdef, %\saved
	.endr
	push %rax
	xchg %rdi, %rsi
	call *%rsi
	pop %rax
	movabs $0x0123456789abcdef, %rcx
	mov $1, %eax
	xor %edx, %edx
	.irp saved, r15, r14, r13, r12, rbp, rbx
	cmp %rcx, %\saved
	cmovne %edx, %eax
	pop %\saved
	.endr
	ret
	.section .note.GNU-stack,"",@progbits
