#!/bin/sh
# widths.sh WIDTH…
#
# Prints IR with a function for each integer operation at each width, and the table of them that
# widths.c runs. A function reads its operands from memory and writes its result there.
set -eu
entries= count=0

# operation NAME RESULT-TYPE BODY: the body computes %r from %a, %b and %c.
operation() {
  name=$1.$t
  cat <<END
@name.$name = private constant [$((${#name} + 1)) x i8] c"$name\\00"
define internal void @$name(ptr %out, ptr %pa, ptr %pb, ptr %pc) {
  %a = load $t, ptr %pa, align 1
  %b = load $t, ptr %pb, align 1
  %c = load $t, ptr %pc, align 1
  $3
  $(stored "$2")
  ret void
}
END
  entries="$entries ptr @name.$name, ptr @$name,"
  count=$((count + 2))
}

# LLVM leaves the rest of the last byte unspecified, so an odd integer is extended first.
stored() {
  case $1 in
    i*) bits=${1#i} ;;
    *) bits=8 ;;
  esac
  if [ $((bits % 8)) = 0 ]; then
    echo "store $1 %r, ptr %out, align 1"
  else
    echo "%bytes = zext $1 %r to i$((bits / 8 * 8 + 8))"
    echo "  store i$((bits / 8 * 8 + 8)) %bytes, ptr %out, align 1"
  fi
}

# A shift count below the width, in %n.
count_in_range() {
  echo "%raw = load i8, ptr %pc
  %long = zext i8 %raw to i512
  %word = trunc i512 %long to i32
  %less = urem i32 %word, $width
  %wide = zext i32 %less to i512
  %n = trunc i512 %wide to $t"
}

for width in "$@"; do
  t=i$width
  for op in add sub mul and or xor; do operation $op $t "%r = $op $t %a, %b"; done
  for op in shl lshr ashr; do
    operation $op $t "$(count_in_range)
  %r = $op $t %a, %n"
    for by in $(printf '%s\n' 0 $((width / 2)) $((width - 1)) | sort -u); do
      operation $op.$by $t "%r = $op $t %a, $by"
    done
  done
  for cond in eq ne slt sle sgt sge ult ule ugt uge; do operation $cond i1 "%r = icmp $cond $t %a, %b"; done
  operation negative i1 "%r = icmp slt $t %a, 0"
  for op in smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat; do
    operation $op $t "%r = call $t @llvm.$op.$t($t %a, $t %b)"
  done
  for op in sshl.sat ushl.sat; do
    operation $op $t "$(count_in_range)
  %r = call $t @llvm.$op.$t($t %a, $t %n)"
  done
  for op in abs ctlz cttz; do operation $op $t "%r = call $t @llvm.$op.$t($t %a, i1 false)"; done
  for op in ctpop bitreverse; do operation $op $t "%r = call $t @llvm.$op.$t($t %a)"; done
  if [ $((width % 16)) = 0 ]; then operation bswap $t "%r = call $t @llvm.bswap.$t($t %a)"; fi
  for op in scmp ucmp; do operation $op i8 "%r = call i8 @llvm.$op.i8.$t($t %a, $t %b)"; done
  for op in sadd uadd ssub usub smul umul; do
    pair="%pair = call {$t, i1} @llvm.$op.with.overflow.$t($t %a, $t %b)"
    operation $op.result $t "$pair
  %r = extractvalue {$t, i1} %pair, 0"
    operation $op.overflow i1 "$pair
  %r = extractvalue {$t, i1} %pair, 1"
  done
  for other in 1 5 8 24 32 47 64 72 128 200; do
    if [ $other -lt "$width" ]; then
      operation trunc.$other i$other "%r = trunc $t %a to i$other"
    elif [ $other -gt "$width" ]; then
      for op in zext sext; do operation $op.$other i$other "%r = $op $t %a to i$other"; done
    fi
  done
  operation switch i8 "switch $t %a, label %other [$t 0, label %join $t -1, label %ones]
ones:
  br label %join
other:
  br label %join
join:
  %r = phi i8 [1, %0], [2, %ones], [3, %other]"

  # What follows needs division or the support library.
  if [ "$width" -gt 128 ]; then continue; fi
  for op in fshl fshr; do
    operation $op $t "%r = call $t @llvm.$op.$t($t %a, $t %b, $t %c)"
    operation $op.rotate $t "%r = call $t @llvm.$op.$t($t %a, $t %a, $t %c)"
    operation $op.constant $t "%r = call $t @llvm.$op.$t($t %a, $t %b, $t 1)"
  done
  for op in sitofp uitofp; do
    for float in float double; do operation $op.$float $float "%r = $op $t %a to $float"; done
  done
  if [ "$width" = 1 ]; then continue; fi
  for op in sdiv srem udiv urem; do
    operation $op $t "%next = add $t %b, 1
  %unsafe = icmp ule $t %next, 1
  %divisor = select i1 %unsafe, $t 1, $t %b
  %r = $op $t %a, %divisor"
  done
  for sign in s u; do
    operation fpto${sign}i $t "%exact = ${sign}itofp $t %a to double
  %x = fmul double %exact, 0.75
  %r = fpto${sign}i double %x to $t"
    if [ "$width" -gt 64 ]; then continue; fi
    operation fpto${sign}i.sat $t "%exact = sitofp $t %a to double
  %x = fmul double %exact, 2.5
  %r = call $t @llvm.fpto${sign}i.sat.$t.f64(double %x)"
    operation mul.${sign}.extended i128 "%x = $(echo $sign | tr u z)ext $t %a to i128
  %y = $(echo $sign | tr u z)ext $t %b to i128
  %r = mul i128 %x, %y"
  done
done
echo "@operations = constant [$((count + 1)) x ptr] [$entries ptr null]"
