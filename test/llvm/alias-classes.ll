; RUN: xopt %s | FileCheck %s

; A member's class is inside that of the member of its own struct, and at last inside its scalar's.
; CHECK: class [[INT:#[0-9]+]]{{$}}
; CHECK-NEXT: class [[FLOAT:#[0-9]+]]{{$}}
; CHECK-NEXT: class [[X:#[0-9]+]] in [[INT]]
; CHECK-NEXT: class [[Y:#[0-9]+]] in [[INT]]
; CHECK-NEXT: class [[CORNER_Y:#[0-9]+]] in [[Y]]
; CHECK-NOT: class

; CHECK-LABEL: @paths(
; CHECK: %int = load volatile i32 [%p] [[INT]]
; CHECK-NEXT: store f32 [%p] [[FLOAT]], 1.0
; CHECK-NEXT: %x = load volatile i32 [%p] [[X]]
; CHECK-NEXT: %y = load volatile i32 [%p] [[Y]]
; CHECK-NEXT: %corner_y = load volatile i32 [%p] [[CORNER_Y]]
define void @paths(ptr %p) {
  %int = load volatile i32, ptr %p, align 4, !tbaa !10
  store float 1.0, ptr %p, !tbaa !11
  %x = load volatile i32, ptr %p, !tbaa !12
  %y = load volatile i32, ptr %p, !noundef !{}, !tbaa !13
  %corner_y = load volatile i32, ptr %p, !tbaa !14
  ret void
}

; CHECK-LABEL: @pieces(
; CHECK: load i16 [%p] [[INT]]
; CHECK: load i8 [%p + 2] [[INT]]
define i24 @pieces(ptr %p) {
  %odd = load i24, ptr %p, !tbaa !10
  ret i24 %odd
}

; CHECK-LABEL: @no_promise(
; CHECK-NOT: #
; CHECK: return
define void @no_promise(ptr %p) {
  %char = load volatile i8, ptr %p, !tbaa !15
  %other_root = load volatile i32, ptr %p, !tbaa !22
  %cyclic = load volatile i32, ptr %p, !tbaa !31
  %sized_format = load volatile i32, ptr %p, !tbaa !42
  %no_tag = load volatile i32, ptr %p, !tbaa !2
  %swapped = atomicrmw xchg ptr %p, i32 1 seq_cst, !tbaa !10
  ret void
}

; CHECK-LABEL: @invariant(
; CHECK: %promised = load immutable i32 [%p] [[INT]]
; CHECK-NEXT: %plain = load i32 [%p]
define i32 @invariant(ptr %p) {
  %promised = load i32, ptr %p, !invariant.load !50, !tbaa !10
  %plain = load i32, ptr %p
  %sum = add i32 %promised, %plain
  ret i32 %sum
}

!0 = !{!"Simple C/C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"point", !2, i64 0, !2, i64 4}
!5 = !{!"box", !3, i64 0, !4, i64 4}
!10 = !{!2, !2, i64 0}
!11 = !{!3, !3, i64 0}
!12 = !{!4, !2, i64 0}
!13 = !{!4, !2, i64 4}
!14 = !{!5, !2, i64 8}
!15 = !{!1, !1, i64 0}

!19 = !{!"another language"}
!20 = !{!"any", !19, i64 0}
!21 = !{!"word", !20, i64 0}
!22 = !{!21, !21, i64 0}

!30 = !{!"itself", !30, i64 0}
!31 = !{!30, !30, i64 0}

!40 = !{!0, i64 1, !"omnipotent char"}
!41 = !{!40, i64 4, !"int"}
!42 = !{!41, !41, i64 0, i64 4}

!50 = !{}
