; Valid IR that LIR has no faithful form for is refused by name, where it stands.
; RUN: xopt -split-input-file -verify-diagnostics %s

; expected-error @below {{the target `riscv64-linux-gnu` is not supported}}
target triple = "riscv64-linux-gnu"

; -----

; expected-error @below {{the target `x86_64-pc-windows-msvc` is not supported}}
target triple = "x86_64-pc-windows-msvc"

; -----

; expected-error @below {{a target whose data layout has `p:32:32` is not supported}}
target datalayout = "e-m:e-p:32:32-i64:64"

; -----

; expected-error @below {{`module asm` is not supported}}
module asm "nop"

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the type `x86_fp80` is not supported}}
  %x = load x86_fp80, ptr %p
  ret void
}

; -----

; expected-error @below {{the type `fp128` is not supported}}
declare fp128 @f()

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the type `half` is not supported}}
  %x = load { i8, half }, ptr %p
  ret void
}

; -----

; expected-error @below {{the type `x86_fp80` is not supported}}
@one = global x86_fp80 0xK3FFF8000000000000000

; -----

; expected-error @below {{the type `token` is not supported}}
declare void @f(token)

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`vscale` is not supported}}
  %x = load <vscale x 4 x i32>, ptr %p
  ret void
}

; -----

; expected-error @below {{`addrspace(256)` is not supported}}
declare void @f(ptr addrspace(256))

; -----

; expected-error @below {{`addrspace(1)` is not supported}}
@g = addrspace(1) global i32 0

; -----

define void @f(ptr %p) {
  ; expected-error @below {{a value as large as `[100000 x i8]` is not supported}}
  %x = load [100000 x i8], ptr %p
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{a value as large as `i2048` is not supported}}
  %x = load i2048, ptr %p
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`<8 x i1>` in memory is not supported}}
  %x = load <8 x i1>, ptr %p
  ret void
}

; -----

; expected-error @below {{passing or returning `<8 x float>` is not supported}}
declare void @f(<8 x float>)

; -----

define void @f(i256 %x) {
  ; expected-error @below {{division of integers wider than 128 bits is not supported}}
  %y = udiv i256 %x, %x
  ret void
}

; -----

define void @f(i256 %x) {
  ; expected-error @below {{conversion of an integer wider than 128 bits to a float is not supported}}
  %y = sitofp i256 %x to float
  ret void
}

; -----

define void @f(float %x) {
  ; expected-error @below {{conversion of a float to an integer wider than 128 bits is not supported}}
  %y = fptosi float %x to i256
  ret void
}

; -----

define void @f(float %x) {
  ; expected-error @below {{saturating conversion to an integer wider than 64 bits is not supported}}
  %y = call i128 @llvm.fptosi.sat.i128.f32(float %x)
  ret void
}

; -----

declare i32 @personality(...)
define void @f() personality ptr @personality {
  ; expected-error @below {{`invoke` is not supported}}
  invoke void @f() to label %done unwind label %done
done:
  ret void
}

; -----

define void @f() {
  ; expected-error @below {{`callbr` is not supported}}
  callbr void asm "", "!i"() to label %done [label %done]
done:
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`musttail` is not supported}}
  musttail call void @f(ptr %p)
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{inline `asm` that is not empty is not supported}}
  call void asm sideeffect "pause", ""()
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the `asm` output `=}}
  %sp = call i64 asm "", "={rsp}"()
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the intrinsic `llvm.returnaddress` is not supported}}
  %x = call ptr @llvm.returnaddress(i32 0)
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the intrinsic `llvm.memcpy.element.unordered.atomic.p0.p0.i64` is not supported}}
  call void @llvm.memcpy.element.unordered.atomic.p0.p0.i64(ptr %p, ptr %p, i64 8, i32 4)
  ret void
}

; -----

; expected-error @below {{the calling convention `win64cc` is not supported}}
declare win64cc void @f()

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the calling convention `tailcc` is not supported}}
  call tailcc void %p()
  ret void
}

; -----

; expected-error @below {{`coldcc` on an exported function is not supported}}
define coldcc void @f() {
  ret void
}

; -----

; expected-error @below {{the attribute `inreg` is not supported}}
declare void @f(i32 inreg)

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the attribute `nest` is not supported}}
  call void %p(ptr nest %p)
  ret void
}

; -----

; expected-error @below {{the attribute `naked` is not supported}}
attributes #0 = { nounwind naked }

; -----

; expected-error @below {{the attribute `noredzone` is not supported}}
declare void @f() noredzone

; -----

; expected-error @below {{the attribute `split-stack` is not supported}}
attributes #0 = { "split-stack" }

; -----

; expected-error @below {{the attribute `unheard_of` is not supported}}
attributes #0 = { unheard_of }

; -----

; expected-error @below {{`byval` with a size that is no multiple of its alignment is not supported}}
declare void @f(ptr byval([3 x i64]) align 16)

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`returns_twice` on an indirect call is not supported}}
  call void %p() returns_twice
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the operand bundle `deopt` is not supported}}
  call void %p() [ "deopt"() ]
  ret void
}

; -----

; expected-error @below {{`gc` is not supported}}
define void @f() gc "statepoint-example" {
  ret void
}

; -----

declare ptr @resolve()
; expected-error @below {{`ifunc` is not supported}}
@f = ifunc void (), ptr @resolve

; -----

; expected-error @below {{`appending` is not supported}}
@list = appending global [1 x i32] [i32 1]

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`inalloca` is not supported}}
  %x = alloca inalloca i32
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{an atomic `i128` is not supported}}
  %x = load atomic i128, ptr %p seq_cst, align 16
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{a misaligned atomic access is not supported}}
  store atomic i64 0, ptr %p release, align 4
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`atomicrmw uinc_wrap` is not supported}}
  %x = atomicrmw uinc_wrap ptr %p, i32 9 seq_cst
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`va_arg` of `i128` is not supported}}
  %x = va_arg ptr %p, i128
  ret void
}

; -----

@a = global i8 0
; expected-error @below {{an initializer that no relocation can express is not supported}}
@b = global i32 ptrtoint (ptr @a to i32)

; -----

@a = global i8 0
@b = global i8 0
; expected-error @below {{an initializer that no relocation can express is not supported}}
@c = global i64 sub (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @b to i64))

; -----

; expected-error @below {{an alias for anything but a symbol plus an offset is not supported}}
@a = alias i8, inttoptr (i64 16 to ptr)

; -----

; expected-error @below {{a constant cast of a vector or an aggregate is not supported}}
@a = global i64 bitcast (<2 x i32> <i32 1, i32 2> to i64)

; -----

; expected-error @below {{`addrspacecast` in a constant of type `ptr` is not supported}}
@a = global ptr addrspacecast (ptr null to ptr)

; -----

define void @g() {
  br label %there
there:
  ret void
}
define void @f(ptr %p) {
  ; expected-error @below {{`blockaddress` of another function in an instruction is not supported}}
  store ptr blockaddress(@g, %there), ptr %p
  ret void
}

; -----

; expected-error @below {{a name that is empty, holds a zero byte or is not UTF-8 is not supported}}
@"\FF" = global i8 0

; -----

; expected-error @below {{an alignment above 65536 is not supported}}
@a = global i8 0, align 131072
