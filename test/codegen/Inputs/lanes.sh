# Prints a function for each operation on each kind of lanes, with operands from memory.
set -euo pipefail
count=0
# operation OPERAND-TYPE RESULT-TYPE TEXT
operation() {
  count=$((count + 1))
  echo "export fun \"c\" @f$count(%p: ptr) {
  %a = load $1 [%p]
  %b = load $1 [%p + 32]
  %x = load ${lanes%x*} [%p + 64]
  %n = load i64 [%p + 72]
  %r = $3
  store $2 [%p], %r
  return
}"
}
whole() { local lane=${1%x*}; echo v$((${lane#?} * ${1#*x})); }
every="i8x16 i16x8 i32x4 i64x2 f32x4 f64x2 i8x32 i16x16 i32x8 i64x4 f32x8 f64x4"

for lanes in $every; do
  t=$(whole "$lanes") lane=${lanes%x*} last=$((${lanes#*x} - 1))
  if [ "${lanes::1}" = i ]; then
    binary=(add sub mul {s,u}{mul_high,min,max,add_sat,sub_sat} and or xor shl lshr ashr rotl "icmp "{eq,ne,slt,sge,ult,uge})
    unary=(abs clz ctz popcount bswap) combines=(add mul xor smin smax umin umax)
    for op in shl lshr ashr rotr udiv sdiv; do operation "$t" "$t" "$op $lanes %a, 3"; done
  else
    binary=(fadd fsub fmul fdiv copysign "fcmp "{oeq,olt,oge,one,uno,ult}) unary=(fneg fabs sqrt) combines=(fadd fmul)
  fi
  for op in "${binary[@]}"; do operation "$t" "$t" "$op $lanes %a, %b"; done
  for op in "${unary[@]}"; do operation "$t" "$t" "$op $lanes %a"; done
  for op in "${combines[@]}"; do operation "$t" "$lane" "reduce $op $lanes %a"; done
  for at in 0 $last %n; do
    operation "$t" "$lane" "extract $lanes %a, $at"
    operation "$t" "$t" "insert $lanes %a, %x, $at"
  done
  operation "$t" "$t" "splat $lanes %x"
  operation "$t" "$t" "select $lanes %a, %b, 1"
  operation "$t" i32 "bitmask $lanes %a"
  for index in 1 'last - i' '2 * i' '2 * i + 1' 'i + 1' 'i / 2 + i % 2 * (last + 1)' 'i * i * 7 % (2 * last + 1)'; do
    operation "$t" "$t" "shuffle $lanes %a, %b$(for ((i = 0; i <= last; i++)); do printf ', %d' $((index)); done)"
  done
  for to in $every; do
    other=${to%x*}
    case ${lanes::1}${to::1}$((${lane#?} < ${other#?}))$((${lane#?} > ${other#?})) in
      ii10) ops=(zext sext) ;; ii01) ops=(trunc) ;; ff10) ops=(fpext) ;; ff01) ops=(fptrunc) ;;
      if*) ops=(sitofp uitofp) ;; fi*) ops=(fptosi fptoui "fptosi unchecked") ;; *) ops=() ;;
    esac
    for op in "${ops[@]}"; do operation "$t" "$(whole "$to")" "$op $lanes %a to $to"; done
  done
done
