; RUN: xopt %s | FileCheck %s

%big = type { i64, i64, i64 }

; CHECK: struct $big { f0: i64, f1: i64, f2: i64 }
; CHECK-NEXT: struct $bytes32 align 32 { f0: [32 x i8] }
; CHECK-NEXT: struct $i128 align 16 { f0: [2 x i64] }
; CHECK-NEXT: extern fun "c" @narrow(sext i8, i16, i1, i8) -> sext i8
; CHECK-NEXT: extern fun "c" @memory(sret ptr, byval $big, byval $bytes32)
; CHECK-NEXT: extern fun "c" @pair(f64) -> f64
; CHECK-NEXT: extern fun "c" @wide(i32, i64, i64, i64, i64, byval $i128, i64) -> (i64, i64)
; CHECK-NEXT: extern fun "c" @printf(ptr, ...) -> i32
; CHECK-NEXT: extern fun "c" @_setjmp(ptr) -> i32 returns_twice
; CHECK-NEXT: extern fun "c" @abort() cold
declare signext i8 @narrow(i8 signext, i16 zeroext, i1 zeroext, i1)
declare void @memory(ptr sret(%big), ptr byval(%big) align 8, ptr byval([32 x i8]) align 32)
declare <2 x float> @pair(<2 x float>)
declare i128 @wide(i32, i128, i128, i128, i64)
declare i32 @printf(ptr, ...)
declare i32 @_setjmp(ptr)
declare void @abort() #0
attributes #0 = { noreturn nounwind "frame-pointer"="all" }

; A direct call has its callee's attributes even if it does not repeat them.
; CHECK-LABEL: @direct(%p: ptr, %x: i8)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %r = ccall tail @narrow(%x, 1, 1, 0)
; CHECK-NEXT:   %1 = ccall @printf(%p, i32 1, 2.0)
; CHECK-NEXT:   %again = ccall @_setjmp(%p)
; CHECK-NEXT:   return
define void @direct(ptr %p, i8 %x) {
  %r = tail call i8 @narrow(i8 %x, i16 1, i1 true, i1 false)
  call i32 (ptr, ...) @printf(ptr %p, i32 1, double 2.0)
  %again = call i32 @_setjmp(ptr %p) returns_twice
  ret void
}

; CHECK-LABEL: @own_signature(%p: ptr)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = address @abort
; CHECK-NEXT:   ccall %0(1) : (i32)
; CHECK-NEXT:   %2 = address @printf
; CHECK-NEXT:   %1 = ccall %2(%p, %p, -1) : (ptr, ..., byval $big, sext i8) -> i32
; CHECK-NEXT:   ccall %p() : ()
; CHECK-NEXT:   return
define void @own_signature(ptr %p) {
  call void @abort(i32 1)
  call i32 (ptr, ...) @printf(ptr %p, ptr byval(%big) %p, i8 signext -1)
  call fastcc void %p()
  ret void
}

; The copy on the stack is in this frame, so this is no tail call.
; CHECK-LABEL: @spills(%x: i64, %x.1: i64)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = stack_slot 16, align 16
; CHECK-NEXT:   store i64 [%0], %x
; CHECK-NEXT:   store i64 [%0 + 8], %x.1
; CHECK-NEXT:   %r, %r.2 = ccall @wide(0, 1, 0, 2, 0, %0, 4)
; CHECK-NEXT:   return
define void @spills(i128 %x) {
  %r = tail call i128 @wide(i32 0, i128 1, i128 2, i128 %x, i64 4)
  ret void
}

; CHECK-LABEL: @three(%0: sret ptr, %x: i32)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %1 = stack_slot 12, align 4
; CHECK-NEXT:   ccall @three(%1, %x)
; CHECK-NEXT:   %r = load i32 [%1]
; CHECK-NEXT:   %r.1 = load i32 [%1 + 4]
; CHECK-NEXT:   %r.2 = load i32 [%1 + 8]
; CHECK-NEXT:   store i32 [%0], %r
; CHECK-NEXT:   store i32 [%0 + 4], %r.1
; CHECK-NEXT:   store i32 [%0 + 8], %r.2
; CHECK-NEXT:   return
define internal { i32, i32, i32 } @three(i32 %x) {
  %r = tail call { i32, i32, i32 } @three(i32 %x)
  ret { i32, i32, i32 } %r
}

; Nothing promises that the bits above these are zero.
; CHECK-LABEL: @unextended(%0: i8, %1: i32) -> i32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %flag = trunc i8 %0 to i1
; CHECK-NEXT:   %x = and i32 %1, 16777215
; CHECK-NEXT:   %r = select i32 %flag, %x, 0
; CHECK-NEXT:   return %r
define i32 @unextended(i1 %flag, i24 %x) {
  %wide = zext i24 %x to i32
  %r = select i1 %flag, i32 %wide, i32 0
  ret i32 %r
}

; This is not libm's.
; CHECK: @floor.{{[0-9]+}}(%x: f64) -> f64
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %r = ccall @floor(%x)
; CHECK-NEXT:   return %r
define internal double @floor(double %x) {
  %r = call double @llvm.floor.f64(double %x)
  ret double %r
}

; CHECK: extern fun "c" @floor(f64) -> f64
