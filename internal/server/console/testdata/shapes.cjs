// Prints the input and output of each route that a declaration file names, as wire_test.go's shapes.
const [compiler, file] = process.argv.slice(2);
const ts = require(compiler);

const program = ts.createProgram([file], { strict: true, lib: ['lib.es5.d.ts'], types: [] });
const checker = program.getTypeChecker();
const namespace = checker.getSymbolAtLocation(program.getSourceFile(file).statements[0].name);
const routes = checker.getDeclaredTypeOfSymbol(namespace.exports.get('Routes'));

function shapeOf(declared) {
  const type = checker.getNonNullableType(declared);
  const is = (flag) => (type.isUnion() ? type.types : [type]).every((one) => one.flags & flag);
  if (is(ts.TypeFlags.StringLike)) return { kind: 'string' };
  if (is(ts.TypeFlags.NumberLike)) return { kind: 'number' };
  if (is(ts.TypeFlags.BooleanLike)) return { kind: 'boolean' };
  if (checker.isArrayType(type))
    return { kind: 'list', element: shapeOf(checker.getTypeArguments(type)[0]) };
  if (!is(ts.TypeFlags.Object | ts.TypeFlags.Intersection)) return { kind: 'any' };
  const fields = type
    .getProperties()
    .map((field) => [field.name, shapeOf(checker.getTypeOfSymbol(field))]);
  const element = type.getStringIndexType();
  return { kind: 'object', fields: Object.fromEntries(fields), element: element && shapeOf(element) };
}

const pairs = routes
  .getProperties()
  .map((route) => [route.name, checker.getTypeArguments(checker.getTypeOfSymbol(route)).map(shapeOf)]);
console.log(JSON.stringify(Object.fromEntries(pairs)));
