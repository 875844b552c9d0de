#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/source.hpp"

namespace tilec::syntax {

enum class Operator : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  FloorDiv,
  Mod,
  Pow,
  MatMul,
  Shl,
  Shr,
  BitAnd,
  BitOr,
  BitXor,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
  Is,
  IsNot,
  In,
  NotIn,
  Negate,
  Plus,
  Invert,
  Not,
};

/// As Python spells it.
std::string to_string(Operator op);
constexpr bool is_comparison(Operator op) { return op >= Operator::Eq && op <= Operator::Ge; }

struct Definition;

struct Expr {
  /// Each comment says what `text` and `children` hold.
  enum class Kind : uint8_t {
    Absent,  // an optional part that was left out
    Name,    // text
    None,
    True,
    False,
    Ellipsis,
    Integer,        // text, without underscores
    Float,          // text, without underscores
    String,         // text, decoded
    FString,        // String and Formatted parts
    Formatted,      // value, FString or Absent format; text is the conversion, such as "r"
    Tuple,          // items
    List,           // items
    Set,            // items
    Dict,           // Pair and DoubleStarred items
    Pair,           // key, value
    Starred,        // value
    DoubleStarred,  // value
    Keyword,        // value; text is the name
    Attribute,      // object; text is the name
    Subscript,      // object, index
    Slice,          // start, stop, step
    Call,           // callee, arguments...
    Unary,          // operand
    Binary,         // left, right
    Compare,        // one operand more than there are operators
    And,            // left, right
    Or,             // left, right
    Conditional,    // condition, if true, if false
    Lambda,
    Generator,          // element, clauses...
    ListComprehension,  // element, clauses...
    SetComprehension,   // element, clauses...
    DictComprehension,  // Pair, clauses...
    ForClause,          // target, iterable
    IfClause,           // condition
    Yield,              // value
    Unsupported,        // text names the construct
  };

  Kind kind = Kind::Absent;
  Span span = {};
  std::string text = {};
  std::vector<Expr> children = {};
  std::vector<Operator> operators = {};
  std::shared_ptr<const Definition> definition = {};  ///< of a Lambda

  bool present() const { return kind != Kind::Absent; }
  const Expr& operator[](size_t index) const { return children[index]; }
};

/// One name that an import binds: `import module as alias`, or `from module import name as alias`.
struct ImportedName {
  int dots = 0;
  std::string module = {};
  std::string name = {};  ///< empty for a plain import; "*" for all
  std::string alias = {};

  std::string bound_name() const;
};

struct Stmt;
using Block = std::vector<Stmt>;

struct Stmt {
  /// Each comment says what `exprs` and `blocks` hold.
  enum class Kind : uint8_t {
    Expression,  // value
    Assign,      // value, targets...
    Augment,     // value, target
    Annotate,    // value or Absent, target, annotation
    If,          // condition; then, else
    For,         // iterable, target; body, else
    While,       // condition; body, else
    With,        // manager, target or Absent; body. Several items nest
    Try,         // ; body, else, finally, handlers...
    Return,      // value or Absent
    Break,
    Continue,
    Pass,
    Function,
    Class,
    Import,
    Assert,       // condition, message or Absent
    Raise,        // exception or Absent
    Global,       // names
    Nonlocal,     // names
    Delete,       // target
    Unsupported,  // one Unsupported expression; any blocks that it has
  };

  Kind kind = Kind::Pass;
  Span span = {};
  std::vector<Expr> exprs = {};
  std::vector<Block> blocks = {};
  Operator op = Operator::Add;  ///< of an Augment
  std::vector<ImportedName> imports = {};
  std::shared_ptr<const Definition> definition = {};
};

struct Parameter {
  enum class Kind : uint8_t { PositionalOnly, Ordinary, Rest, KeywordOnly, KeywordRest };

  Kind kind = Kind::Ordinary;
  Span span = {};
  std::string name = {};
  Expr annotation = {};
  Expr default_value = {};
};

/// A function, a lambda (whose body is one Return) or a class.
struct Definition {
  std::string name;
  Span span;  ///< of the name
  std::vector<Expr> decorators = {};
  std::vector<Parameter> parameters = {};
  std::vector<Expr> bases = {};  ///< of a class, keywords included
  Expr returns = {};
  Block body = {};
};

struct Module {
  Block body;
  std::vector<Span> comments;
};

}  // namespace tilec::syntax
