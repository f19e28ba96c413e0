import js from '@eslint/js';

export default [
  js.configs.recommended,
  {
    rules: {
      'no-undef': 'off', // tsc checks names, and knows the browser's.
      eqeqeq: 'error',
      'no-sequences': ['error', { allowInParentheses: false }],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
];
