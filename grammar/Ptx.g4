// The syntax of PTX, up to ISA 9.
//
// Opcodes, modifiers and types are not keywords: the frontend judges them against its table of
// forms, which gives better messages and keeps this grammar small. Nearly every decision takes one
// token of lookahead, so the parser is fast from its first use.
//
// The frontend starts at `directive`, `functionHead` and `statement`, so it can put off a function
// until it is needed and hold one statement's tree at a time. It reads only labelled elements.
grammar Ptx;

ptxModule : (directive | function | section)* EOF;

// Module scope

directive : header | alias | file | pragma | declaration=variable;

header
  : '.version' FLOAT
  | '.target' NAME (',' NAME)*
  | '.address_size' INTEGER
  ;

alias : '.alias' NAME ',' NAME ';';

// The numbers after the path are its time stamp and size.
file : '.file' INTEGER STRING (',' INTEGER)*;

pragma : '.pragma' STRING (',' STRING)* ';';

section : '.section' (MODIFIER | NAME) '{' ~'}'* '}';

// Variables

variable
  : LINKAGE? space=SPACE qualifiers+=qualifier*
    declarators+=declarator (',' declarators+=declarator)* ';'
  ;

parameter : space=SPACE qualifiers+=qualifier* declarators+=declarator;

// A state space here says where a `.ptr` parameter points.
qualifier : '.align' INTEGER | attribute | MODIFIER | SPACE;

attribute : '.attribute' '(' property (',' property)* ')';

property : MODIFIER ('(' INTEGER ',' INTEGER ')')?;

declarator
  : name=NAME ('<' count=INTEGER '>')? dimensions+=dimension*
    ('=' initial=expression | table=TABLE)?
  ;

dimension : '[' size=expression? ']';

// Functions

function : functionHead (';' | block);

functionHead
  : LINKAGE? ('.entry' | '.func' attribute? results=parameters?) NAME inputs=parameters?
    (settings+=setting | pragma)*
  ;

parameters : '(' (items+=parameter (',' items+=parameter)*)? ')';

// Such as `.maxntid 256, 1, 1` or `.noreturn`.
setting : MODIFIER (INTEGER (',' INTEGER)*)?;

block : '{' (block | statement)* '}';

statement
  : label=NAME ':' (targetList=targets | callPrototype=prototype)?
  | operation=instruction
  | declaration=variable
  | place=location
  | file
  | pragma
  ;

targets
  : kind=('.branchtargets' | '.calltargets') names+=declarator (',' names+=declarator)* ';'
  ;

prototype : '.callprototype' results=parameters? NAME inputs=parameters? setting* ';';

// The names are `function_name` and `inlined_at`.
location
  : '.loc' INTEGER INTEGER INTEGER?
    (',' NAME ((NAME | MODIFIER) ('+' INTEGER)? | INTEGER INTEGER INTEGER))*
  ;

// The opcode's token holds its modifiers, unless there is white space between them.
instruction
  : ('@' negation='!'? guard=NAME)? opcode=NAME modifiers+=(MODIFIER | SPACE | LINKAGE)*
    (operands+=expression (',' operands+=expression)*)? ';'
  ;

// Operands, initialisers and constant expressions

// The frontend applies C's precedence to the row of operators. A rule for each level would cost
// every plain register operand a dozen nodes.
expression
  : first=term
    (operators+=('*' | '/' | '%' | '+' | '-' | '<<' | '>>' | '<' | '>' | '<=' | '>=' | '==' | '!='
                 | '&' | '^' | '|' | '&&' | '||') rest+=term)*
    ('?' whenTrue=expression ':' whenFalse=expression)?
  ;

term
  : prefix=('+' | '-' | '!' | '~') operand=term
  // Such as `%tid.x`, `table[2]`, `generic(table)` and the mask `0xff00(table)`.
  | atom=(NAME | INTEGER | FLOAT | FLOAT_BITS) selector=MODIFIER?
    (open='[' items+=expression ']' | open='(' items+=expression ')')?
  | open='(' (prefix=MODIFIER ')' operand=term | (items+=expression (',' items+=expression)*)? ')')
  | open='{' (items+=expression (',' items+=expression)*)? '}'
  | open='[' items+=expression (',' items+=expression)* ']'
  ;

// Tokens

SEMICOLON : ';';
OPEN_BRACE : '{';
CLOSE_BRACE : '}';

LINKAGE : '.visible' | '.extern' | '.weak' | '.common';
SPACE : '.reg' | '.param' | '.local' | '.shared' | '.global' | '.const';
MODIFIER : '.' [a-zA-Z_] Follower* ('::' Follower+)*;
NAME : ([a-zA-Z_] Follower* | [$%] Follower+) ('.' Follower+ ('::' Follower+)*)*;

INTEGER : (Digit+ | '0' [xX] Hex+ | '0' [bB] [01]+) 'U'?;
FLOAT_BITS : '0' [fFdD] Hex+;
FLOAT : (Digit+ '.' Digit* | '.' Digit+) Exponent? | Digit+ Exponent;
STRING : '"' (~["\\\r\n] | '\\' ~[\r\n])* '"';

// Compilers write tables as rows of decimal bytes, megabytes long. Each is a single token.
TABLE : '= {' Byte (', ' Byte)+ '}';

BLANK : [ \t\r\n\f\u000B]+ -> skip;
LINE_COMMENT : '//' ~[\r\n]* -> skip;
BLOCK_COMMENT : '/*' .*? '*/' -> skip;
LINE_MARKER : ('#' [ \t]* ('line' | Digit) | '@@DWARF') ~[\r\n]* -> skip;
STRAY : .;

fragment Byte : '0' | [1-9] Digit? Digit?;
fragment Digit : [0-9];
fragment Hex : [0-9a-fA-F];
fragment Exponent : [eE] [+-]? Digit+;
fragment Follower : [a-zA-Z0-9_$];
