// The model of a PTX module, and the ways in and out of it.
//
// Names are resolved: operands point at registers, variables, functions and labels. Nested scopes
// are flattened into their function, and the printer makes function-level names unique, so a pass
// may add or copy registers, labels and variables without caring what they are called.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"

typedef enum PtxType {
    PTX_NO_TYPE,
#define PTX_TYPE(id, spelling, bytes) PTX_##id,
#include "ptx/ir/types.def"
#undef PTX_TYPE
} PtxType;

typedef enum PtxSpace {
    PTX_GENERIC, // an instruction that names no state space
    PTX_GLOBAL,
    PTX_SHARED, // with or without ::cta or ::cluster
    PTX_LOCAL,
    PTX_CONST,
    PTX_PARAM,
    PTX_REG, // a function parameter passed in a register
} PtxSpace;

// One value for each base name (the text before the first dot), so `bar` and `barrier` differ.
typedef enum PtxOp {
    PTX_OP_UNKNOWN,   // carried along; assumed to read and write all its registers and memory
    PTX_OP_LABEL,     // not an instruction: the place that `label` names
    PTX_OP_DIRECTIVE, // not an instruction: `name` is its whole text, such as a .pragma
#define PTX_OP(id, spelling, shape, effects) PTX_OP_##id,
#include "ptx/ir/ops.def"
#undef PTX_OP
    PTX_OP_COUNT
} PtxOp;

// Which operands an instruction writes. The registers inside an [address] are only ever read.
typedef enum PtxShape {
    PTX_NONE_WRITTEN,
    PTX_FIRST_WRITTEN,
    PTX_FIRST_UPDATED,          // read, then written: an accumulator
    PTX_REDUCTION_WRITTEN,      // the first, in the .red form only
    PTX_BEFORE_ADDRESS_WRITTEN, // those before the address; without one, the first
    PTX_LOADED_WRITTEN,         // the same, in the .ld form only
} PtxShape;

typedef enum PtxEffect {
    PTX_READS_MEMORY = 1 << 0,
    PTX_WRITES_MEMORY = 1 << 1,
    PTX_CONTROL = 1 << 2,       // bra, brx, call, ret, exit, trap
    PTX_BLOCK_BARRIER = 1 << 3, // bar and barrier, but not bar.warp.sync
    PTX_WARP_MASKED = 1 << 4,   // waits for the lanes named by its last operand
    PTX_FENCE = 1 << 5,
    PTX_TEXTURE = 1 << 6,    // goes through the texture or surface unit
    PTX_PLACEMENT = 1 << 7,  // tied to the hardware block: clusters, warpgroups, tensor memory
    PTX_WHOLE_WARP = 1 << 8, // waits for all lanes, and takes no mask: the matrix instructions
    PTX_IMPURE = 1 << 9,     // anything else that forbids repeating it: carry flag, activemask
} PtxEffect;

typedef enum PtxLinkage { PTX_INTERNAL, PTX_VISIBLE, PTX_EXTERN, PTX_WEAK, PTX_COMMON } PtxLinkage;

typedef struct PtxFunction PtxFunction;
typedef struct PtxInst PtxInst;
typedef struct PtxVariable PtxVariable;

typedef struct PtxRegister {
    const char *name; // may be NULL
    PtxType type;
    uint32_t index; // its place in the function's `registers`
} PtxRegister;

typedef struct PtxLabel {
    const char *name;               // may be NULL
    PtxInst *place;                 // its PTX_OP_LABEL; NULL for the kinds below
    VEC(struct PtxLabel *) targets; // .branchtargets
    PtxFunction *prototype;         // .callprototype, or the first of `callees`
    VEC(PtxFunction *) callees;     // .calltargets
} PtxLabel;

typedef enum PtxOperandKind {
    PTX_NONE,
    PTX_REGISTER,
    PTX_INTEGER,  // `value`
    PTX_FLOAT32,  // bits in `value`
    PTX_FLOAT64,  // bits in `value`; decimal literals too
    PTX_SPECIAL,  // `name`, such as "%tid.x" or "WARP_SZ"
    PTX_VARIABLE, // the address of `variable`, plus `value`
    PTX_FUNCTION,
    PTX_LABEL,
    PTX_ADDRESS, // [items[0] + value], with a register, variable or integer; textures have more
    PTX_VECTOR,  // {items}
    PTX_LIST,    // (items)
    PTX_PAIR,    // items[0]|items[1]
    PTX_SINK,    // _
} PtxOperandKind;

typedef struct PtxOperand {
    PtxOperandKind kind;
    bool negated;         // !p or -r
    const char *selector; // "b0" in r.b0, for the video instructions
    int64_t value;
    union {
        PtxRegister *reg;
        PtxVariable *variable;
        PtxFunction *function;
        PtxLabel *label;
        const char *name;
        struct PtxOperand *items;
    };
    uint32_t count;     // of `items`
    bool spells_offset; // [a+0] and not [a], which unoptimised machine code tells apart
} PtxOperand;

// One .loc. Instructions share them, and they never change.
typedef struct PtxLocation {
    const char *file;
    uint32_t line, column;
    const struct PtxLocation *inlined_at;
    const char *function_label; // its function_name attribute
    const char *function_name;  // the mangled name that `function_label` stands for, or NULL
} PtxLocation;

// The file that NVRTC names for what nvcc has in the toolkit's headers.
#define PTX_NVRTC_HEADER "__nv_nvrtc_builtin_header.h"

// A call always has three or four operands: (results), callee, (arguments), and for an indirect
// call its prototype. The lists may be empty.
struct PtxInst {
    PtxInst *previous, *next;
    PtxOp op;
    const char *name;       // "ld"
    const char **modifiers; // "global", "nc", "v2", "f32": all of them, in order
    uint32_t modifier_count;
    PtxType types[4]; // the modifiers that are types, in order
    PtxSpace space;   // the first modifier that is a state space
    PtxOperand guard; // PTX_NONE, or a predicate register
    PtxOperand *operands;
    uint32_t operand_count;
    PtxLabel *label;             // for PTX_OP_LABEL
    const PtxLocation *location; // in the user's source; NULL if unknown
    uint32_t ptx_line;           // 0 for generated code
};

// An address inside an initialiser.
typedef struct PtxRelocation {
    uint64_t offset;    // in the variable
    PtxOperand target;  // PTX_VARIABLE or PTX_FUNCTION
    bool generic;       // generic(x)
    uint8_t size;       // bytes written at `offset`
    uint8_t first_byte; // of the address: 1 for 0xFF00(x)
} PtxRelocation;

struct PtxVariable {
    const char *name; // may be NULL inside a function
    PtxLinkage linkage;
    PtxSpace space;
    PtxType type;
    uint32_t alignment;     // always set
    uint64_t size;          // bytes; 0 for `name[]`
    bool is_array;          // vectors and several dimensions become one flat array
    bool managed;           // .attribute(.managed)
    const char *attributes; // other text to carry along, such as ".ptr .global .align 8"
    const char *members;    // the initialiser of an opaque type, as text
    uint8_t *initial;       // `size` bytes, or NULL
    VEC(PtxRelocation) relocations;
    PtxFunction *owner; // NULL at module level
    PtxRegister *reg;   // for PTX_REG
};

typedef VEC(PtxVariable *) PtxVariables;

// A performance directive, such as `.maxntid 256, 1, 1` or `.noreturn`.
typedef struct PtxAttribute {
    const char *name; // "maxntid"
    uint32_t values[3], value_count;
    const char *text; // the argument of a .pragma, .language or .attribute, as written
} PtxAttribute;

struct PtxFunction {
    const char *name;
    PtxLinkage linkage;
    bool is_kernel, is_defined;
    PtxVariables results, parameters;
    VEC(PtxAttribute) attributes;
    VEC(PtxRegister *) registers;
    PtxVariables variables; // .local, .shared, and the .param variables of its calls
    PtxInst *first, *last;
    PtxFunction *alias;          // .alias: the function that this name stands for
    const PtxLocation *location; // the .loc that opens its body, or NULL
};

typedef struct PtxModule {
    Arena *arena;
    uint32_t version;   // 90 for 9.0
    const char *target; // "sm_90a"
    uint32_t sm;        // 90
    bool debug;
    Strings target_options; // others than `debug`, such as "texmode_independent"
    Strings pragmas;        // the whole text of each, at module level
    PtxVariables variables;
    VEC(PtxFunction *) functions;
    Map variables_by_name, functions_by_name;
    struct PtxDebug *debug_sections;
} PtxModule;

// ---- Reading, writing and linking ----

// Text past one of these limits is refused.
enum {
    PTX_MAX_TEXT_SIZE = 1 << 30,
    PTX_MAX_INITIALISED_SIZE = 1 << 30,   // all initialised variables together
    PTX_MAX_NESTING = 128,                // of scopes, of expressions, of array dimensions
    PTX_MAX_INLINING = 4096,              // the length of a chain of inlined_at
    PTX_MAX_NUMBERED_VARIABLES = 1 << 16, // all those declared as name<N>, registers aside
};

// `origin` names the text in messages. The module lives in `arena` and does not point into `text`.
PtxModule *ptx_parse(Arena *arena, const char *origin, const char *text, size_t length,
                     Error *error);

// Prints text that ptxas accepts and that parses to the same module. Functions are declared before
// use whatever their order, and unused registers are left out.
void ptx_print(const PtxModule *module, Text *out);

// Joins modules of one arena, and uses them up. Externs meet their definitions, a strong
// definition beats a weak one, and internal names that clash are renamed. What nobody defines stays
// extern. The result has the highest version and target among the inputs.
PtxModule *ptx_link(PtxModule **modules, size_t count, Error *error);

// Checks what passes rely on: operands belong to their function, labels are placed once, and so on.
bool ptx_verify(const PtxModule *module, Error *error);

// Removes the named functions and variables from the module. Nothing may refer to them any more,
// but debug sections may: those stay acceptable to ptxas.
void ptx_remove_function(PtxModule *module, PtxFunction *function);
void ptx_remove_variable(PtxModule *module, PtxVariable *variable);
// Empties a body, so that a pass can write another. Debug sections stay acceptable to ptxas.
void ptx_clear_body(PtxModule *module, PtxFunction *function);

// ---- Questions ----

PtxFunction *ptx_find_function(const PtxModule *module, const char *name);
PtxVariable *ptx_find_variable(const PtxModule *module, const char *name);
const PtxAttribute *ptx_find_attribute(const PtxFunction *function, const char *name);

uint32_t ptx_type_size(PtxType type); // 1 for a predicate
const char *ptx_type_name(PtxType type);

static inline bool ptx_type_is_integer(PtxType type) {
    return type >= PTX_B8 && type <= PTX_S64 && type != PTX_B128;
}

// Whether `name`, such as "%tid", is a special register.
bool ptx_is_special(const char *name);

bool ptx_has_modifier(const PtxInst *inst, const char *modifier);
uint32_t ptx_effects(const PtxInst *inst); // PtxEffect bits
// Whether it has one of these effects, and is not generated code.
bool ptx_source_does(const PtxInst *inst, uint32_t effects);
// The function that a direct call names, past any alias; NULL for every other instruction.
PtxFunction *ptx_callee(const PtxInst *inst);
// Lays parameters out as a launch does. Returns their size; `offsets` may be NULL.
uint32_t ptx_parameter_layout(const PtxFunction *kernel, uint32_t *offsets);

static inline bool ptx_has_items(const PtxOperand *operand) {
    return operand->kind == PTX_ADDRESS || operand->kind == PTX_VECTOR ||
           operand->kind == PTX_LIST || operand->kind == PTX_PAIR;
}

static inline bool ptx_is_opaque(PtxType type) {
    return type == PTX_TEXREF || type == PTX_SAMPLERREF || type == PTX_SURFREF;
}

typedef enum PtxAccess { PTX_READ = 1, PTX_WRITTEN = 2 } PtxAccess;

// Visits every operand that holds no others, the guard too. `access` has PtxAccess bits. The
// visitor may overwrite the operand.
typedef void PtxVisitor(PtxOperand *leaf, unsigned access, void *context);
void ptx_visit_operands(PtxInst *inst, PtxVisitor *visitor, void *context);

// Runs `inst` over a body. The loop may remove `inst` or insert before it.
#define PTX_EACH(inst, function)                                                                   \
    for (PtxInst * (inst) = (function)->first, *inst##_next;                                       \
         (inst) && (inst##_next = (inst)->next, true); (inst) = inst##_next)

// ---- Editing ----

// An internal .func that is only declared, until something is inserted. The name must be free.
PtxFunction *ptx_add_function(PtxModule *module, const char *name);
// Adds a copy of `model` to `owner`'s variables, or to the module's if `owner` is NULL.
PtxVariable *ptx_add_variable(PtxModule *module, PtxFunction *owner, const PtxVariable *model);
PtxRegister *ptx_add_register(PtxModule *module, PtxFunction *function, PtxType type);

// An instruction in no body yet. `spelling` is like "ld.global.u32"; the operands are copied.
PtxInst *ptx_new_inst(PtxModule *module, const char *spelling, const PtxOperand *operands,
                      uint32_t count);
// A label together with its `place`, which is in no body yet.
PtxLabel *ptx_new_label(PtxModule *module);
// A copy in no body yet, whose operands can be changed without touching the original's.
PtxInst *ptx_copy_inst(PtxModule *module, const PtxInst *inst);
void ptx_respell(PtxModule *module, PtxInst *inst, const char *spelling);
void ptx_remove_modifier(PtxModule *module, PtxInst *inst, const char *modifier);

// A NULL `before` appends.
void ptx_insert(PtxFunction *function, PtxInst *before, PtxInst *inst);
void ptx_remove(PtxFunction *function, PtxInst *inst);
