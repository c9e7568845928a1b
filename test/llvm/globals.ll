; RUN: xopt %s | xopt - | FileCheck %s

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

$once = comdat any

@0 = private unnamed_addr constant [4 x i8] c"a\22\\\00"
@once = linkonce_odr hidden global i32 -1, comdat, align 16
@merged = common global i64 0, align 8
@maybe = extern_weak global i8
@copy = available_externally constant i32 1
@own = internal thread_local(initialexec) global float 0x7FF4000000000000, section ".tdata.own"
@"\01two words" = dso_local global %later { i8 0, i24 -1, ptr getelementptr (i8, ptr @0, i64 2) }
@packed = global <{ i8, i128 }> <{ i8 1, i128 -2 }>
@lanes = global <3 x i16> <i16 1, i16 2, i16 0>
@room = global { x86_fp80, {} } zeroinitializer
@fixed = global [2 x ptr] [ptr inttoptr (i32 -1 to ptr), ptr null]
@near = constant [2 x i32] [
  i32 0,
  i32 trunc (i64 sub (i64 ptrtoint (ptr @0 to i64), i64 ptrtoint (ptr getelementptr (i8, ptr @near, i64 4) to i64)) to i32)
]
@outer = weak alias i8, getelementptr (i8, ptr @inner, i64 1)
@inner = internal alias i8, getelementptr (i8, ptr @once, i64 2)
@old_style = global %list* bitcast (i32* @once to %list*)

@llvm.used = appending global [1 x ptr] [ptr @own], section "llvm.metadata"
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @start, ptr null },
  { i32, ptr, ptr } { i32 101, ptr @start, ptr null }
]

%later = type { i8, i24, ptr }
%list = type { %list*, i32 }
%unused = type { i64 }

define weak void @start() cold section ".text.startup" align 32 {
  ret void
}

define available_externally void @inlinable() {
  ret void
}

; CHECK: struct $later { f0: i8, f1: i32, f2: ptr }
; CHECK-NEXT: struct $i128 align 16 { f0: [2 x i64] }
; CHECK-NEXT: struct packed $anon { f0: i8, f1: $i128 }
; CHECK-NEXT: struct $v3.i16 align 8 { f0: [4 x i16] }
; CHECK-NEXT: struct $bytes16 align 16 { f0: [16 x i8] }
; CHECK-NEXT: struct $anon.{{[0-9]+}} {}
; CHECK-NEXT: struct $anon.{{[0-9]+}} { f0: $bytes16, f1: $anon.{{[0-9]+}} }
; CHECK-NEXT: const @__unnamed_0 = "a\"\\\0"
; CHECK-NEXT: weak hidden data @once align 16 = i32 -1
; CHECK-NEXT: common data @merged = i64 zero
; CHECK-NEXT: extern weak data @maybe
; CHECK-NEXT: extern const @copy
; CHECK-NEXT: thread_local data @own section ".tdata.own" = f32 nan(0x200000)
; CHECK-NEXT: export data @"two words" = $later { f1: 16777215, f2: @__unnamed_0 + 2 }
; CHECK-NEXT: export data @packed align 16 = $anon { f0: 1, f1: { f0: [-2, -1] } }
; CHECK-NEXT: export data @lanes = $v3.i16 { f0: [1, 2] }
; CHECK-NEXT: export data @room = $anon.{{[0-9]+}} zero
; CHECK-NEXT: export data @fixed = [2 x ptr] [4294967295]
; CHECK-NEXT: export const @near = [2 x i32] [zero, @__unnamed_0 - @near - 4]
; CHECK-NEXT: weak alias @outer = @once + 3
; CHECK-NEXT: alias @inner = @once + 2
; CHECK-NEXT: export data @old_style = ptr @once
; CHECK: weak fun "c" @start() cold align 32 section ".text.startup" {
; CHECK-NEXT: ^0:
; CHECK-NEXT: return
; CHECK-NEXT: }
; CHECK: extern fun "c" @inlinable()
; CHECK-NEXT: data @llvm.init_array.00101 section ".init_array.00101" = [1 x ptr] [@start]
; CHECK-NEXT: data @llvm.init_array section ".init_array" = [1 x ptr] [@start]
