// Where the members of a stack of matrices lie. An axis that the stack lacks has the length 1.

typedef struct {
  long length;
  long a, b, c;  // each operand's step along it; 0 repeats a matrix
} Axis;

typedef struct {
  long groups;  // the work-groups, or tiles, of each member
  Axis inner, middle, outer;
} Stack;

// A member's place along each axis, the innermost first. An idle launch has lengths of 0.
INLINE uint4 coordinates_of(Stack stack, uint member) {
  const uint inner = max(1u, (uint)stack.inner.length), middle = max(1u, (uint)stack.middle.length);
  return (uint4)(member % inner, member / inner % middle, member / inner / middle, 0u);
}
#define OFFSET_AT(stack, at, operand) \
  ((at).x * (stack).inner.operand + (at).y * (stack).middle.operand + (at).z * (stack).outer.operand)

INLINE uint members_in(Stack stack, int mode) {
  return mode & STACKED ? stack.inner.length * stack.middle.length * stack.outer.length : 1;
}

// The work-groups of a launch take one member after the other.
INLINE uint member_at(Stack stack, int mode, uint group) {
  return mode & STACKED ? group / max(1u, (uint)stack.groups) : 0;
}
INLINE uint within_member(Stack stack, int mode, uint group) {
  return group - member_at(stack, mode, group) * (uint)stack.groups;
}
