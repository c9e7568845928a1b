; RUN: xopt %s | FileCheck %s

@targets = constant [1 x ptr] [ptr blockaddress(@computed, %second)]

; Blocks and values come before their definitions, and two have no name at all.
; CHECK-LABEL: @any_order(%0: i32) -> i32
; CHECK-NEXT: ^1:
; CHECK-NEXT:   jump ^"the middle"
; CHECK-NEXT: ^last:
; CHECK-NEXT:   %r = add i32 %2, %400000000
; CHECK-NEXT:   return %r
; CHECK-NEXT: ^"the middle":
; CHECK-NEXT:   %2 = mul i32 %0, 3
; CHECK-NEXT:   %400000000 = sub i32 %2, 1
; CHECK-NEXT:   jump ^last
define i32 @any_order(i32) {
  br label %"the middle"
last:
  %r = add i32 %2, %400000000
  ret i32 %r
"the middle":
  mul i32 %0, 3
  %400000000 = sub i32 %2, 1
  br label %last
}

; CHECK-LABEL: @repeated_edges(%x: i8) -> ptr
; CHECK-NEXT: ^entry:
; CHECK-NEXT:   %0 = address @targets
; CHECK-NEXT:   switch i8 %x, ^other, 1: ^join(%0, 0), -2: ^join(%0, 0)
; CHECK-NEXT: ^other:
; CHECK-NEXT:   jump ^join(null, 8)
; CHECK-NEXT: ^join(%p: ptr, %n: i64):
; CHECK-NEXT:   %r = offset [%p + %n]
; CHECK-NEXT:   return %r
define ptr @repeated_edges(i8 %x) {
entry:
  switch i8 %x, label %other [i8 1, label %join i8 -2, label %join]
other:
  br label %join
join:
  %p = phi ptr [@targets, %entry], [null, %other], [@targets, %entry]
  %n = phi i64 [8, %other], [0, %entry], [0, %entry]
  %r = getelementptr i8, ptr %p, i64 %n
  ret ptr %r
}

; The loop splits the block, and the phi's value leaves from its last piece.
; CHECK-LABEL: @split(%p: ptr) -> i32
; CHECK-NEXT: ^entry:
; CHECK-NEXT:   %0 = load relaxed i32 [%p]
; CHECK-NEXT:   jump ^0(%0)
; CHECK-NEXT: ^0(%1: i32):
; CHECK-NEXT:   %2 = umax i32 %1, 7
; CHECK-NEXT:   %old = atomic_cas acq_rel i32 [%p], %1, %2
; CHECK-NEXT:   %3 = icmp eq i32 %old, %1
; CHECK-NEXT:   branch %3, ^1, ^0(%old) unlikely
; CHECK-NEXT: ^1:
; CHECK-NEXT:   jump ^join(%old)
; CHECK-NEXT: ^join(%r: i32):
; CHECK-NEXT:   return %r
define i32 @split(ptr %p) {
entry:
  %old = atomicrmw umax ptr %p, i32 7 acq_rel
  br label %join
join:
  %r = phi i32 [%old, %entry]
  ret i32 %r
}

; CHECK-LABEL: @computed(%to: ptr, %out: ptr) -> i32
; CHECK-NEXT: ^entry:
; CHECK-NEXT:   %0 = block_address ^first
; CHECK-NEXT:   store ptr [%out], %0
; CHECK-NEXT:   jump_indirect %to, ^first, ^second(1)
; CHECK-NEXT: ^first:
; CHECK-NEXT:   jump ^second(2)
; CHECK-NEXT: ^second(%r: i32):
; CHECK-NEXT:   return %r
define i32 @computed(ptr %to, ptr %out) {
entry:
  store ptr blockaddress(@computed, %first), ptr %out
  indirectbr ptr %to, [label %first, label %second]
first:
  br label %second
second:
  %r = phi i32 [1, %entry], [2, %first]
  ret i32 %r
}

; CHECK-LABEL: @likelihoods(%c: i1, %x: i64)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   branch %c, ^even, ^done unlikely
; CHECK-NEXT: ^even:
; CHECK-NEXT:   branch %c, ^expected, ^done
; CHECK-NEXT: ^expected:
; CHECK-NEXT:   %rare = icmp ne i64 %x, 0
; CHECK-NEXT:   branch %rare, ^fail unlikely, ^done
; CHECK-NEXT: ^fail:
; CHECK-NEXT:   trap abort
; CHECK-NEXT: ^done:
; CHECK-NEXT:   return
define void @likelihoods(i1 zeroext %c, i64 %x) {
  br i1 %c, label %even, label %done, !prof !0
even:
  br i1 %c, label %expected, label %done, !prof !{!"branch_weights", i32 3, i32 5}
expected:
  %usual = call i64 @llvm.expect.i64(i64 %x, i64 0)
  %rare = icmp ne i64 %usual, 0
  br i1 %rare, label %fail, label %done
fail:
  call void @llvm.trap()
  unreachable
done:
  ret void
}

; CHECK-LABEL: @unreachable_cycle() -> i32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   return 0
; CHECK-NEXT: ^dead:
; CHECK-NEXT:   return 0
define i32 @unreachable_cycle() {
  ret i32 0
dead:
  %x = freeze i32 %x
  ret i32 %x
}

!0 = !{!"branch_weights", !"expected", i32 -2147483648, i32 1}
