<?php
// Installs WordPress and fills it from the JSON file that is named as the argument.
$plan = json_decode(file_get_contents($argv[1]), true);
(new mysqli(null, 'root', '', null, null, $plan['socket']))->query('CREATE DATABASE blog');

define('WP_INSTALLING', true);
$_SERVER['HTTP_HOST'] = $plan['host'];
require 'blog/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
require_once ABSPATH . 'wp-admin/includes/taxonomy.php';

wp_install('Field notes', 'admin', 'admin@example.invalid', true);
$wp_rewrite->set_permalink_structure($plan['permalinks']);
delete_option('rewrite_rules');
update_option('default_pingback_flag', 0);
update_option('ping_sites', '');
// Comments are paged, so that some can be found only on a further page.
update_option('page_comments', 1);
update_option('comments_per_page', 5);

$editor = wp_insert_user(['user_login' => 'editor', 'user_pass' => $plan['password'], 'role' => 'editor']);
wp_set_current_user($editor);
foreach ($plan['posts'] as $post) {
    $id = wp_insert_post($post + ['post_category' => [wp_create_category($post['category'])]]);
    foreach ($post['comments'] as $index => $text) {
        $date = date('Y-m-d H:i:s', strtotime($post['post_date']) + 60 * ($index + 1));
        wp_insert_comment([
            'comment_post_ID' => $id,
            'comment_author' => "Reader $index",
            'comment_content' => $text,
            'comment_date' => $date,
        ]);
    }
}
