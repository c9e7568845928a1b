; RUN: xopt %s | FileCheck %s

@counter = thread_local global i32 0

; CHECK-LABEL: @hints(%p: ptr, %x: i32)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %own = address @counter
; CHECK-NEXT:   store i64 [%own], -1
; CHECK-NEXT:   return
define void @hints(ptr %p, i32 %x) !dbg !0 {
  call void @llvm.lifetime.start.p0(ptr %p)
  %positive = icmp sgt i32 %x, 0
  call void @llvm.assume(i1 %positive) [ "align"(ptr %p, i64 16) ]
  call void @llvm.dbg.value(metadata i32 %x, metadata !1, metadata !DIExpression())
    #dbg_value(!DIArgList(i32 %x), !1, !DIExpression(DW_OP_LLVM_arg, 0), !2)
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false), !dbg !2
  %own = call ptr @llvm.threadlocal.address.p0(ptr @counter)
  store i64 %size, ptr %own
  ret void
}

; CHECK-LABEL: @memory(%p: ptr, %q: ptr, %n: i32) -> ptr
; CHECK-NEXT: ^0:
; CHECK-NEXT:   memset %p, 1, 16
; CHECK-NEXT:   %0 = zext i32 %n to i64
; CHECK-NEXT:   fence relaxed
; CHECK-NEXT:   memmove %p, %q, %0
; CHECK-NEXT:   fence relaxed
; CHECK-NEXT:   memcpy %p, %q, 24
; CHECK-NEXT:   %1 = load i32 [%q + 4*1]
; CHECK-NEXT:   %2 = sext i32 %1 to i64
; CHECK-NEXT:   %entry = offset [%q + %2]
; CHECK-NEXT:   %3 = bitcast ptr %entry to i64
; CHECK-NEXT:   %4 = and i64 %3, -16
; CHECK-NEXT:   %aligned = bitcast i64 %4 to ptr
; CHECK-NEXT:   return %aligned
define ptr @memory(ptr %p, ptr %q, i32 %n) {
  call void @llvm.memset.inline.p0.i64(ptr %p, i8 1, i64 16, i1 false)
  call void @llvm.memmove.p0.p0.i32(ptr %p, ptr %q, i32 %n, i1 true)
  call void @llvm.va_copy.p0(ptr %p, ptr %q)
  %entry = call ptr @llvm.load.relative.i64(ptr %q, i64 4)
  %aligned = call ptr @llvm.ptrmask.p0.i64(ptr %entry, i64 -16)
  ret ptr %aligned
}

; CHECK-LABEL: @floats(%a: f32, %b: f32) -> f32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = fmul f32 %a, %b
; CHECK-NEXT:   %x = fadd f32 %0, 1.0
; CHECK-NEXT:   %y = ccall @fmodf(%x, %b)
; CHECK-NEXT:   %z = ccall @fminf(%y, %a)
; CHECK-NEXT:   return %z
define float @floats(float %a, float %b) {
  %x = call fast float @llvm.fmuladd.f32(float %a, float %b, float 1.0)
  %y = frem float %x, %b
  %z = call float @llvm.minnum.f32(float %y, float %a)
  ret float %z
}

; CHECK-LABEL: @variadic(%list: ptr, ...) -> i8
; CHECK-NEXT: ^0:
; CHECK-NEXT:   va_start %list
; CHECK-NEXT:   %0 = va_arg i64 %list
; CHECK-NEXT:   %byte = trunc i64 %0 to i8
; CHECK-NEXT:   return %byte
define i8 @variadic(ptr %list, ...) {
  call void @llvm.va_start.p0(ptr %list)
  %byte = va_arg ptr %list, i8
  call void @llvm.va_end.p0(ptr %list)
  ret i8 %byte
}

; CHECK-LABEL: @atomics(%p: ptr) -> i1
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = load relaxed i32 [%p]
; CHECK-NEXT:   %x = bitcast i32 %0 to f32
; CHECK-NEXT:   %1 = bitcast f32 %x to i32
; CHECK-NEXT:   store release i32 [%p], %1
; CHECK-NEXT:   %old = atomic_add relaxed i32 [%p], -1
; CHECK-NEXT:   fence relaxed
; CHECK-NEXT:   %pair = atomic_cas acq_rel i32 [%p], %old, 2
; CHECK-NEXT:   %pair.1 = icmp eq i32 %pair, %old
; CHECK-NEXT:   return %pair.1
define zeroext i1 @atomics(ptr %p) {
  %x = load atomic float, ptr %p unordered, align 4
  store atomic float %x, ptr %p release, align 4
  %old = atomicrmw sub ptr %p, i32 1 monotonic
  fence syncscope("singlethread") seq_cst
  %pair = cmpxchg weak ptr %p, i32 %old, i32 2 release acquire, align 4
  %swapped = extractvalue { i32, i1 } %pair, 1
  ret i1 %swapped
}

; CHECK-LABEL: @empty_asm(%x: i32) -> i32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   fence relaxed
; CHECK-NEXT:   return %x
define i32 @empty_asm(i32 %x) {
  %r = call i32 asm sideeffect "", "=r,0,~{memory}"(i32 %x)
  ret i32 %r
}

!0 = distinct !DISubprogram(name: "a ) in a string", flags: DIFlagPrototyped | DIFlagAllCallsDescribed)
!1 = !DILocalVariable(name: "x", scope: !0)
!2 = !DILocation(line: 1, scope: !0)
